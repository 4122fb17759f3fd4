"""Tunes a language model on an export, with TRL.

    pip install trl
    kettlecorn export runs/first -o train.jsonl
    python examples/sft.py train.jsonl --output tuned

The loss is on the answers alone: every prompt has the same instructions and worked example, which would otherwise be
most of what is learned.
"""

import argparse
from typing import Any

import torch
from datasets import Dataset
from transformers import AutoTokenizer
from trl import SFTConfig, SFTTrainer


def part_at_answers(row: dict[str, Any]) -> list[dict[str, Any]]:
    """An example for each answer that is to be learned."""
    if "messages" not in row:
        return [{"prompt": row["prompt"], "completion": row["completion"]}]
    messages = [{"role": message["role"], "content": message["content"]} for message in row["messages"]]
    return [
        {"prompt": messages[:i], "completion": messages[i : i + 1]}
        for i, message in enumerate(row["messages"])
        if message["role"] == "assistant" and message.get("weight") != 0
    ]


def count_tokens(tokenizer: Any, row: dict[str, Any]) -> int:
    whole = row["prompt"] + row["completion"]
    text = (
        whole + tokenizer.eos_token if isinstance(whole, str) else tokenizer.apply_chat_template(whole, tokenize=False)
    )
    return len(tokenizer(text)["input_ids"])


def main() -> None:
    parser = argparse.ArgumentParser(description="Tunes a language model on an export, with TRL.")
    parser.add_argument("data", help="from `kettlecorn export --format sft` or `turns`, in either style")
    parser.add_argument("--output", required=True, help="the folder for the tuned model")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--steps", type=int, default=-1, help="by default one pass over the data")
    parser.add_argument("--batch", type=int, default=8, help="examples in a step, on each device")
    parser.add_argument("--learning-rate", type=float, default=5e-5)
    parser.add_argument("--max-length", type=int, default=8192, help="in tokens; longer examples are left out")
    arguments = parser.parse_args()

    tokenizer = AutoTokenizer.from_pretrained(arguments.model)
    rows = Dataset.from_list([example for row in Dataset.from_json(arguments.data) for example in part_at_answers(row)])
    # An answer that was cut short would teach the model to stop in the middle of a kernel.
    fitting = rows.filter(lambda row: count_tokens(tokenizer, row) <= arguments.max_length)
    print(f"{len(fitting)} of {len(rows)} examples fit in {arguments.max_length} tokens")
    if len(fitting) == 0:
        parser.error("no example fits: raise --max-length")

    on_gpu = torch.cuda.is_available()
    config = SFTConfig(
        output_dir=arguments.output,
        max_steps=arguments.steps,
        num_train_epochs=1,
        per_device_train_batch_size=1,
        gradient_accumulation_steps=arguments.batch,
        learning_rate=arguments.learning_rate,
        max_length=arguments.max_length,
        model_init_kwargs={"dtype": torch.float32},
        use_cpu=not on_gpu,
        bf16=on_gpu,
        gradient_checkpointing=on_gpu,
        logging_steps=1,
        save_strategy="no",
        report_to="none",
    )
    trainer = SFTTrainer(arguments.model, args=config, train_dataset=fitting, processing_class=tokenizer)
    trainer.train()
    trainer.save_model()


if __name__ == "__main__":
    main()
