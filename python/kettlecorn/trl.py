"""For TRL's GRPOTrainer: a dataset's rows, a reward function, and an environment. TRL itself is not imported."""

import asyncio
import threading
import warnings
from collections.abc import Callable, Sequence
from typing import Any

from kettlecorn.client import Env, Judge, Observation, ServerError
from kettlecorn.client.results import Language, Split, is_overlong, prompt_of

Completion = str | Sequence[dict[str, Any]]

# These would befall every completion, so training on is pointless.
_FATAL = ("unauthorized", "forbidden", "unknown_task", "invalid")
# So would these, if no completion of a batch was judged.
_OUTAGES = ("unreachable", "deadline", "internal_error")


def rows(
    judge: Judge, split: Split = "train", *, limit: int | None = None, language: Language = "triton"
) -> list[dict[str, Any]]:
    """For `Dataset.from_list`, to go with `Reward`: the `prompt` and `task_id` of each task that can be scored."""
    problems = judge.problems(split, limit=limit, language=language)
    return [{"prompt": [{"role": "user", "content": prompt_of(one)}], "task_id": one.task_id} for one in problems]


def _text_of(completion: Completion) -> str:
    if isinstance(completion, str):
        return completion
    contents = [message.get("content") or "" for message in completion if message.get("role") == "assistant"] or [""]
    last = contents[-1]
    return last if isinstance(last, str) else "".join(block.get("text", "") for block in last)


class Reward:
    """One of `reward_funcs`. The dataset needs a column `task_id`, or else `task` with each task's source.

    A completion that got no verdict has the reward None, which TRL leaves out of its group.
    """

    def __init__(self, judge: Judge) -> None:
        self.judge = judge
        self.__name__ = "kettlecorn"

    def __call__(
        self,
        completions: Sequence[Completion],
        task_id: Sequence[str] | None = None,
        task: Sequence[str] | None = None,
        log_metric: Callable[[str, float], None] | None = None,
        **_: Any,
    ) -> list[float | None]:
        tasks = task if task_id is None else task_id
        if tasks is None:
            raise ValueError("the dataset needs a column `task_id`, or `task` with each task's source")
        pairs = list(zip(tasks, map(_text_of, completions), strict=True))
        results = self.judge.judge_many(pairs)
        rewards = [
            result.reward if isinstance(result, Observation) else 0.0 if is_overlong(result, str(one), code) else None
            for result, (one, code) in zip(results, pairs, strict=True)
        ]
        judged = [result for result in results if isinstance(result, Observation)]
        errors = [
            result
            for result, reward in zip(results, rewards, strict=True)
            if isinstance(result, ServerError) and reward is None
        ]
        for error in errors:
            if error.reason in _FATAL or (not judged and error.reason in _OUTAGES):
                raise error
        if errors:
            warnings.warn(f"{len(errors)} of {len(results)} completions got no verdict: {errors[0]}", stacklevel=2)
        if log_metric and results:
            correct = sum(bool(one.correct) for one in judged)
            log_metric("kettlecorn/correct", correct / max(len(results) - len(errors), 1))
            log_metric("kettlecorn/unjudged", len(errors) / len(results))
        return rewards


class Environment:
    """For `environment_factory=lambda: Environment(judge)`: the model submits through a tool, and reads the feedback.

    The dataset needs a column `task_id` or `seed`, so that a group's rollouts get one task. The reward is the best
    submission's, which submitting again cannot raise. TRL offers every other public method to the model, so there is
    none.
    """

    def __init__(self, judge: Judge, language: Language = "triton") -> None:
        self._env = Env(judge)
        self._language = language
        self._failed = False
        self._turn = threading.Lock()  # TRL runs all the calls of one message at once

    def reset(self, task_id: str | None = None, seed: int | None = None, split: Split | None = None, **_: Any) -> str:
        if task_id is None and seed is None:
            raise ValueError("the dataset needs a column `task_id` or `seed`, so that a group's rollouts share a task")
        self._failed = False
        problem = prompt_of(self._env.reset(seed, task_id=task_id, split=split, language=self._language))
        return problem + "\n\nGive each answer to the tool `submit`."

    async def submit(self, code: str) -> str:
        """Checks and times an answer.

        Args:
            code: The whole Python file.

        Returns:
            What is wrong with it, or how fast it is.
        """
        # Whatever the model passes is judged: an error in its place would spare the rollout its reward of 0.
        return await asyncio.to_thread(self._submit, str(code))

    def get_reward(self) -> float | None:
        return None if self._failed or self._env.observation is None else self._env.observation.best_reward

    def _submit(self, code: str) -> str:
        with self._turn:
            if self._env.observation and self._env.observation.done:
                return "The episode is over: submit nothing more."
            try:
                return self._env.step(code).feedback
            except ServerError as error:
                if error.reason == "too_large":
                    return "The file is too long."
                self._failed = True
                warnings.warn(f"a submission got no verdict: {error}", stacklevel=2)
                return "The judge failed, through no fault of your answer."
