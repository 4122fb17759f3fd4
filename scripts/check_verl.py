"""Rewards answers through verl's own configuration, dataset and reward worker, with the manual's overrides.

    pip install verl
    python scripts/check_verl.py

It needs no GPU, and takes no training step: verl's rollouts need vLLM or SGLang.
"""

import os
import sys
import tempfile
from importlib import metadata
from pathlib import Path
from typing import Any

os.environ.update(HF_HUB_DISABLE_TELEMETRY="1", HF_UPDATE_DOWNLOAD_COUNTS="0", HF_DATASETS_OFFLINE="1")
import numpy
import pyarrow.parquet
from hydra import compose, initialize_config_module
from verl import DataProto
from verl.experimental.reward_loop import RewardLoopWorker
from verl.utils.dataset.rl_dataset import RLHFDataset

import kettlecorn
from kettlecorn.verl import rows

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"  # for its tokenizer
CASE = Path(__file__).resolve().parents[1] / "tests/judge/cases/relu"
ANSWERS = {f"```python\n{(CASE / 'accept_plain.py').read_text()}```": 0.3, (CASE / "refuse_identity.py").read_text(): 0}
FUNCTION = "reward.custom_reward_function"


def configure(*overrides: str) -> Any:
    with initialize_config_module("verl.trainer.config", version_base=None):
        ours = [f"{FUNCTION}.path=pkg://kettlecorn.verl", "data.max_prompt_length=4096"]
        return compose("ppo_trainer", [*ours, f"actor_rollout_ref.model.path={MODEL}", *overrides])


def check(what: str, file: Path, *overrides: str) -> None:
    config = configure(f"+data.cache_dir={file.parent}", *overrides)
    worker = RewardLoopWorker(config)
    row = RLHFDataset(str(file), worker.input_tokenizer, config.data)[0]
    replies = worker.input_tokenizer(list(ANSWERS), padding=True, padding_side="right", return_tensors="pt")
    batch = DataProto.from_dict(
        {"responses": replies["input_ids"], "attention_mask": replies["attention_mask"]},
        {name: numpy.array([row[name]] * len(ANSWERS)) for name in ("data_source", "reward_model", "extra_info")},
    )
    results = worker.loop.run_until_complete(worker.compute_score_batch(batch))
    print(f"{what}: {[result['reward_extra_info'] for result in results]}", flush=True)
    if [result["reward_score"] for result in results] != list(ANSWERS.values()):
        sys.exit(f"the rewards should be {list(ANSWERS.values())}")


def main() -> None:
    print("verl", metadata.version("verl"))
    flags: dict[str, Any] = {"tasks": CASE / "task.py", "device": "cpu", "jobs": 1, "timeout": 300, "no_store": True}
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "train.parquet"
        with kettlecorn.Judge(**flags) as judge:
            pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows(judge, "all")), file)
            [(url, os.environ["KETTLECORN_TOKEN"])], _ = judge.__getstate__()
            for manager in ("naive", "dapo", "rate_limited"):
                check(manager, file, f"+{FUNCTION}.reward_kwargs.url={url}", f"reward.reward_manager.name={manager}")
            check("a list of servers", file, f"+{FUNCTION}.reward_kwargs.url=[{url},{url}]")
        serve = [f"+{FUNCTION}.reward_kwargs.serve.{name}={value}" for name, value in flags.items()]
        check("a private server", file, "reward.num_workers=1", *serve)


if __name__ == "__main__":
    main()
