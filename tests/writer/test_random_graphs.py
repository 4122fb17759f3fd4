"""A property test: whatever the writer takes, the judge passes. KETTLECORN_TEST_SEED draws other graphs."""

import os
import random
import re
import sqlite3

import pytest

SEED = int(os.environ.get("KETTLECORN_TEST_SEED", "17"))
COUNT = int(os.environ.get("KETTLECORN_TEST_GRAPHS", "10"))
# 1, primes, and one more than a block.
AWKWARD = [1, 2, 3, 7, 13, 17, 31, 33, 65]


def with_awkward_sizes(source, rng):
    def resized(match):
        return f"{match[1]} = {rng.choice(AWKWARD)}" if rng.random() < 0.5 else match[0]

    return re.sub(r"^(\w+) = \d+$", resized, source, flags=re.MULTILINE)


@pytest.mark.parametrize("backward", [False, True])
def test_the_judge_refuses_no_written_pair(kettlecorn, tmp_path, backward):
    done = kettlecorn(
        "synth", "--count", COUNT, "--seed", SEED + backward, "--size", "small", "-o", tmp_path / "sampled"
    )
    assert done.returncode == 0, done.stderr
    rng = random.Random(SEED)
    (tasks := tmp_path / "tasks").mkdir()
    for file in sorted((tmp_path / "sampled").glob("*.py")):
        source = with_awkward_sizes(file.read_text(), rng)
        (tasks / file.name).write_text(source + "WORKLOADS = WORKLOADS[:1]\n")

    flags = ["--generator", "writer", "--rules", "strict", "--device", "cpu", "--seed", SEED, "--keep-benchmarks"]
    flags += ["--backward"] * backward
    done = kettlecorn("build", "--synthetic-data-dir", tasks, "--run-dir", tmp_path / "run", *flags)
    assert done.returncode == 0, done.stderr
    store = sqlite3.connect(tmp_path / "run/kettlecorn.sqlite")
    classes = store.execute("SELECT name, reason, message FROM classes").fetchall()
    # Sizes that were changed may no longer fit each other.
    runnable = [found for found in classes if found[1] != "bad_task"]
    assert not [found for found in runnable if found[1] not in (None, "duplicate", "unwritable")]
    assert sum(reason is None for _, reason, _ in runnable) >= max(COUNT // 2, 0.75 * len(runnable)), classes
