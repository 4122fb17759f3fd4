"""For verl: a dataset's rows, and the reward function that `reward.custom_reward_function.path=pkg://kettlecorn.verl`
names. A row's `ground_truth` is a task's id or its source. verl itself is not imported.

In `reward_kwargs`, `url` names one or more servers, and defaults to $KETTLECORN_URL. With neither, each process starts
a private server, with the flags in `serve`. Where there is no verdict it raises, since verl has no score for that.
"""

import os
import threading
from collections.abc import Mapping, Sequence
from typing import Any

from kettlecorn.client import Judge, Observation, ServerError
from kettlecorn.client.results import Language, Split, is_overlong, prompt_of

_judges: dict[str, Judge] = {}
_lock = threading.Lock()


def rows(
    judge: Judge, split: Split = "train", *, limit: int | None = None, language: Language = "triton"
) -> list[dict[str, Any]]:
    """For the Parquet files in `data.train_files` and `data.val_files`: each task that can be scored."""
    return [
        {
            "data_source": "kettlecorn",
            "prompt": [{"role": "user", "content": prompt_of(start)}],
            "reward_model": {"style": "rule", "ground_truth": start.task_id},
            "extra_info": {"index": index},
        }
        for index, start in enumerate(judge.problems(split, limit=limit, language=language))
    ]


def _judge_for(url: str | Sequence[str] | None, serve: Mapping[str, Any] | None) -> Judge:
    urls = url or os.environ.get("KETTLECORN_URL") or None
    key = repr((urls, serve))
    with _lock:
        if key not in _judges:
            _judges[key] = Judge(urls, **(serve or {}))
        return _judges[key]


def _score(result: Observation | ServerError, task: str, code: str) -> dict[str, float]:
    if is_overlong(result, str(task), code):
        return {"score": 0.0, "acc": 0.0, "speedup": 0.0}
    if isinstance(result, ServerError):
        raise result
    return {"score": result.reward, "acc": float(bool(result.correct)), "speedup": result.speedup or 0.0}


def compute_score(
    data_source: str,
    solution_str: str,
    ground_truth: str,
    extra_info: Any = None,
    *,
    url: str | Sequence[str] | None = None,
    serve: Mapping[str, Any] | None = None,
    deadline: float | None = None,
    **_: Any,
) -> dict[str, float]:
    return compute_score_batch([data_source], [solution_str], [ground_truth], url=url, serve=serve, deadline=deadline)[
        0
    ]


def compute_score_batch(
    data_sources: Sequence[str],
    solution_strs: Sequence[str],
    ground_truths: Sequence[str],
    extra_infos: Any = None,
    *,
    url: str | Sequence[str] | None = None,
    serve: Mapping[str, Any] | None = None,
    deadline: float | None = None,
    **_: Any,
) -> list[dict[str, float]]:
    """All of them are judged at once, as verl's `BatchRewardManager` asks."""
    pairs = list(zip(ground_truths, solution_strs, strict=True))
    results = _judge_for(url, serve).judge_many(pairs, deadline=deadline)
    return [_score(result, *pair) for result, pair in zip(results, pairs, strict=True)]
