"""Has TRL's trainers take a few steps on each export of a run, as it was written.

    pip install trl
    python benchmarks/trainers.py RUN [--model NAME] [--layers N]

RUN is a folder of `trajectories`, `generate --turns` or `serve`. For the export that leaves faulty turns out of the
loss, it also checks which tokens have a label. The exit status is 1 if a loss is not finite, or a label is misplaced.
"""

import argparse
import math
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import torch
from datasets import Dataset
from transformers import AutoModelForCausalLM, AutoTokenizer
from trl import DPOConfig, DPOTrainer, SFTConfig, SFTTrainer

EXPORTS = [
    ("turns", "chat", SFTTrainer, SFTConfig),
    ("turns", "completion", SFTTrainer, SFTConfig),
    ("preference", "chat", DPOTrainer, DPOConfig),
    ("preference", "completion", DPOTrainer, DPOConfig),
]
STEPS = 2


def labels_only_the_completion(trainer: Any, row: dict[str, Any]) -> bool:
    batch = trainer.data_collator([trainer.train_dataset[0]])
    learned = trainer.processing_class.decode(batch["input_ids"][batch["labels"] != -100], skip_special_tokens=True)
    return bool(learned.strip() == row["completion"][0]["content"].strip())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("run", type=Path)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--layers", type=int, default=2, help="how many of the model's layers to keep")
    options = parser.parse_args()

    def load() -> Any:
        return AutoModelForCausalLM.from_pretrained(
            options.model, num_hidden_layers=options.layers, dtype=torch.float32
        )

    tokenizer = AutoTokenizer.from_pretrained(options.model)
    passed = True
    with tempfile.TemporaryDirectory() as folder:
        for kind, style, trainer_class, config_class in EXPORTS:
            file = f"{folder}/{kind}-{style}.jsonl"
            flags = ["--format", kind, "--style", style, "--max-chars", "9000", "-o", file]
            subprocess.run([sys.executable, "-m", "kettlecorn", "export", options.run, *flags], check=True)
            rows = Dataset.from_json(file, cache_dir=folder)
            config = config_class(
                folder,
                max_steps=STEPS,
                per_device_train_batch_size=1,
                max_length=None,
                use_cpu=not torch.cuda.is_available(),
                bf16=False,
                save_strategy="no",
                report_to="none",
                disable_tqdm=True,
            )
            reference = {"ref_model": load()} if trainer_class is DPOTrainer else {}
            trainer = trainer_class(load(), args=config, train_dataset=rows, processing_class=tokenizer, **reference)
            loss = trainer.train().training_loss
            is_masked = (kind, style) != ("turns", "completion") or labels_only_the_completion(trainer, rows[0])
            print(f"{kind}, {style}: {len(rows)} rows, loss {loss:.3f}{'' if is_masked else ', labels misplaced'}")
            passed &= math.isfinite(loss) and is_masked
    sys.exit(not passed)


if __name__ == "__main__":
    main()
