"""Has TRL's GRPOTrainer take a step with `Reward`, and one with `Environment`, and checks the rewards that it logs.

    pip install trl jmespath
    python scripts/check_trl.py

The policy is a tiny model whose replies are scripted, since no model that trains on a CPU writes a correct kernel.
"""

import json
import math
import os
import sys
import tempfile
from importlib import metadata
from pathlib import Path
from typing import Any

os.environ.update(HF_HUB_DISABLE_TELEMETRY="1", TRL_EXPERIMENTAL_SILENCE="1")  # read when these are imported
import torch
from datasets import Dataset
from transformers import AutoTokenizer, Qwen3Config, Qwen3ForCausalLM
from trl import GRPOConfig, GRPOTrainer
from trl.chat_template_utils import qwen3_chat_template

import kettlecorn
from kettlecorn.trl import Environment, Reward, rows

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"  # for its tokenizer
CASE = Path(__file__).resolve().parents[1] / "tests/judge/cases/relu"
RIGHT = (CASE / "accept_plain.py").read_text()
WRONG = (CASE / "refuse_identity.py").read_text()


def submit(code: str) -> str:
    return f"<tool_call>\n{json.dumps({'name': 'submit', 'arguments': {'code': code}})}\n</tool_call>"


def scripted_policy(tokenizer: Any, rounds: list[list[str]]) -> Any:
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 1, "num_key_value_heads": 1}
    model = Qwen3ForCausalLM(Qwen3Config(vocab_size=len(tokenizer), num_hidden_layers=1, head_dim=8, **sizes))

    def generate(input_ids: torch.Tensor, **_: Any) -> torch.Tensor:
        texts = [text + tokenizer.eos_token for text in rounds.pop(0)]
        replies = tokenizer(texts, padding=True, padding_side="right", return_tensors="pt")
        return torch.cat([input_ids, replies["input_ids"]], dim=1)

    model.generate = generate
    return model


def check(name: str, data: list[dict[str, Any]], rounds: list[list[str]], **reward: Any) -> None:
    """Of two rollouts, one ends with a correct answer."""
    tokenizer = AutoTokenizer.from_pretrained(MODEL, chat_template=qwen3_chat_template)
    with tempfile.TemporaryDirectory() as folder:
        config = GRPOConfig(
            folder,
            max_steps=1,
            num_generations=2,
            per_device_train_batch_size=2,
            max_completion_length=2048,
            use_cpu=True,
            bf16=False,
            gradient_checkpointing=False,
            logging_steps=1,
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
        )
        model = scripted_policy(tokenizer, rounds)
        dataset = Dataset.from_list(data)
        trainer = GRPOTrainer(model, args=config, train_dataset=dataset, processing_class=tokenizer, **reward)
        trainer.train()
    logged = trainer.state.log_history[0]
    print(f"{name}: mean reward {logged['reward']:.2f}, gradient's norm {logged['grad_norm']:.3g}", flush=True)
    if rounds or not math.isclose(logged["reward"], 0.15, rel_tol=1e-5) or not logged["grad_norm"] > 0:
        sys.exit("every scripted reply should be used, the mean reward should be 0.15, and there should be a gradient")


def main() -> None:
    print("trl", metadata.version("trl"))
    with kettlecorn.Judge(tasks=CASE / "task.py", device="cpu", jobs=1, timeout=300, no_store=True) as judge:
        data = rows(judge, "all")
        check("Reward", data, [[f"```python\n{RIGHT}```", WRONG]], reward_funcs=Reward(judge))
        data = [{**row, "prompt": [{"role": "user", "content": ""}]} for row in data]
        rounds = [[submit(WRONG), "I cannot."], [submit(RIGHT)], ["Done."]]
        check("Environment", data, rounds, environment_factory=lambda: Environment(judge))


if __name__ == "__main__":
    main()
