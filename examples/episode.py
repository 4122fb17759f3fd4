"""Plays one episode against a private server, with two prepared answers in the place of a model's."""

from pathlib import Path

import kettlecorn

replies = [path.read_text() for path in sorted(Path("examples/replies").glob("*problem_2_*"))]

with kettlecorn.Env(tasks="examples/tasks", run_dir="runs/rl") as env:
    seen = env.reset(task_id="2_Centre")  # seen.problem is the prompt
    while not seen.done:
        seen = env.step(replies[seen.turn])
        print(f"turn {seen.turn}, reward {seen.reward}: {seen.feedback}")
