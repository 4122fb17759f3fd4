"""Shards, merges and Ray give what one machine gives."""

import importlib.util
import json
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest

from kettlecorn.ray import Runner
from worker.processes import namespaces

ARCHIVE = "http://127.0.0.1:8080/slow.zip"


def shard(number, count=2):
    return ["--shard-id", number, "--num-shards", count]


@pytest.fixture(scope="module")
def shards(whole):
    whole.run(*whole.build, *shard(0), "--run-dir", whole.seed("job/0"))
    whole.run(*whole.build, *shard(1), "--run-dir", "job/1")  # does all of its work anew
    return whole


def refusal(whole, *arguments):
    return whole.run(*arguments, status=2).stderr.splitlines()[-1].removeprefix("kettlecorn: ")


def test_merged_shards_are_the_whole_build(shards):
    names = [{row["module_name"] for row in shards.rows(f"job/{number}")} for number in (0, 1)]
    assert [part & {"Copy", "Original"} for part in names] == [{"Copy"}, {"Original"}]
    shards.run("merge", "job")
    shards.assert_same_build("job")
    assert {row["module_name"] for row in shards.rows("job")} == {"Original", "rectify"}
    assert "4 of them from the store" in shards.run(*shards.build, "--run-dir", "job").stderr


def test_a_merge_excludes_a_benchmark(shards):
    summary = json.loads(
        shards.run("merge", "job/1", "job/0", "-o", "clean", "--exclude-tasks", "tasks", "--json").stdout
    )
    assert summary["dropped"] == {"duplicate": 1, "excluded": 1, "missing_import": 1}
    assert summary["settings"]["exclude_tasks"] == {"set": "tasks", "tasks": 1, "traced": 1}
    assert "did not exclude the same benchmark" in refusal(shards, "merge", "clean", "whole", "-o", "both")
    shards.run("merge", "clean", "-o", "still_clean")
    assert [row["module_name"] for row in shards.rows("still_clean")] == ["Original"]


def test_whole_builds_merge_too(whole):
    summary = json.loads(whole.run("merge", "whole", whole.seed("twin"), "-o", "twins", "--json").stdout)
    assert (summary["classes"], summary["dropped"]["duplicate"], len(summary["sources"])) == (8, 4, 8)
    assert whole.rows("twins") == whole.rows("whole")


def test_a_missing_shard_is_named(shards):
    assert refusal(shards, "merge", "job/0", "-o", "half") == "shard 1 of 2 is missing (--partial joins the others)"
    assert not (shards.folder / "half").exists()
    summary = json.loads(shards.run("merge", "job/0", "-o", "half", "--partial", "--json").stdout)
    assert summary["settings"]["missing_shards"] == 1
    assert shards.rows("half") == shards.rows("job/0")
    again = shards.run("merge", "whole", "half", "-o", "with_half", "--json")
    assert "half was merged without 1 shard" in again.stderr
    assert json.loads(again.stdout)["settings"]["missing_shards"] == 1


def test_a_merge_removes_rows_only_with_prune(shards, tmp_path):
    shards.run("merge", "job/0", "job/1", "-o", tmp_path)
    half = ["merge", "job/0", "--partial", "-o", tmp_path]
    assert "give --prune" in refusal(shards, *half)
    shards.assert_same_build(tmp_path)
    shards.run(*half, "--prune")
    assert shards.rows(tmp_path) == shards.rows("job/0")


def test_a_share_that_could_not_be_read_counts_as_missing(shards, tmp_path):
    shards.query(shards.seed(tmp_path / "1", "job/1"), "DELETE FROM listings WHERE source = 1")
    shards.query(tmp_path / "1", "DELETE FROM classes WHERE source = 1")
    result = shards.run("merge", "job/0", tmp_path / "1", "-o", tmp_path / "all", "--partial", "--json")
    assert "could not read its share of starred" in result.stderr
    assert json.loads(result.stdout)["settings"]["missing_shards"] == 1


def test_a_merged_folder_keeps_its_exclusions_in_a_later_merge(shards, tmp_path):
    for number in (0, 1):
        shards.seed(tmp_path / f"big/{number}", f"job/{number}")
    shards.run("merge", shards.seed(tmp_path / "other", "whole"), "-o", tmp_path / "small", "--exclude-tasks", "tasks")
    shards.run("merge", tmp_path / "big", "--exclude-tasks", "tasks")
    shards.run("merge", tmp_path / "big", tmp_path / "small", "-o", tmp_path / "all")
    assert [row["module_name"] for row in shards.rows(tmp_path / "all")] == ["Original"]


def test_a_row_is_the_pair_that_its_own_shard_verified(shards, tmp_path):
    """Two runs of one job may give different results, and the first to be merged must not stand in for the other."""
    merged = shards.seed(tmp_path / "all", "whole")
    for column in ("python_code", "triton_code"):
        change = f"json_replace(value, '$.{column}', 'another')"
        shards.query(merged, f"UPDATE results SET value = {change} WHERE value LIKE '{{%\"{column}\"%'")
    shards.run("merge", "job/0", "job/1", "-o", merged)
    assert shards.rows(merged) == shards.rows("whole")


@pytest.mark.parametrize("source", [["plain"], ["--synthetic-data-dir", "plain"]])
def test_shards_between_which_a_file_was_edited_are_refused(kettlecorn, tmp_path, source):
    (tmp_path / "plain").mkdir()
    for number in (1, 2):  # the class is shard 0's, so neither has anything to run
        (tmp_path / "plain/a.py").write_text(
            f"import torch\nclass A(torch.nn.Module):\n    def forward(self, x):\n        return x * {number}\n"
        )
        assert kettlecorn("build", *source, *shard(number, 3), "--run-dir", f"job/{number}", cwd=tmp_path).stdout
    result = kettlecorn("merge", "job", "--partial", cwd=tmp_path)
    assert result.returncode == 2 and "plain was not the same for job/1 as for job/2" in result.stderr


def test_shards_between_which_a_branch_moved_are_refused_with_both_commits(kettlecorn, tmp_path):
    git = ["git", "-C", tmp_path, "-c", "user.name=a", "-c", "user.email=a@example.org"]
    subprocess.run([*git, "init", "-q"], check=True)
    (tmp_path / "a.py").write_text("import torch\n")
    subprocess.run([*git, "add", "a.py"], check=True)
    commits = []
    for number in (0, 1):
        subprocess.run([*git, "commit", "-q", "--allow-empty", "-m", "moved"], check=True)
        commits.append(subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip())
        kettlecorn("build", tmp_path.as_uri(), *shard(number), "--run-dir", f"job/{number}", cwd=tmp_path)
    result = kettlecorn("merge", "job", cwd=tmp_path)
    assert result.returncode == 2 and f"({commits[0]} and {commits[1]}): name its commit" in result.stderr


def test_shards_that_do_not_belong_together_are_refused(shards):
    shards.run(*shards.build, *shard(1), "--limit", "1", "--run-dir", shards.seed("limited"))
    assert "are shards of different runs" in refusal(shards, "merge", "job/0", "limited", "-o", "no")
    assert "are both shard 1" in refusal(shards, "merge", "job/1", shards.seed("again", "job/1"), "-o", "no")
    assert "is one of the parts" in refusal(shards, "merge", "job/0", "job/1", "-o", "job/1")
    assert "holds shard 0" in refusal(shards, *shards.build, *shard(1), "--run-dir", "job/0")
    assert "has no kettlecorn.sqlite" in refusal(shards, "merge", "plain")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("UPDATE listings SET digest = 'other' WHERE source = 1", "starred was not the same for job/0 as for"),
        ("DELETE FROM listings WHERE source = 1", "could not read its share of starred, which job/0 could"),
        (
            "UPDATE results SET value = json_set(value, '$.finished', json('false')) WHERE key = 'latest build'",
            "has not",
        ),
        ("UPDATE results SET value = replace(value, '0.01', '0.5') WHERE key = 'latest build'", "differ in tolerance"),
    ],
)
def test_shards_that_saw_different_things_are_refused(shards, tmp_path, change, message):
    shards.query(shards.seed(tmp_path / "1", "job/1"), change)
    assert message in refusal(shards, "merge", "job/0", tmp_path / "1", "-o", "no")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--shard-id", "0"], "needs --num-shards"),
        (["--num-shards", "2"], "needs --shard-id"),
        (shard(2), "must be less than 2"),
        (["--shard-id", "0", "--ray", "auto"], "leave out --shard-id"),
        (shard(0), "needs a --run-dir"),
    ],
)
def test_flags_that_contradict(kettlecorn, flags, message):
    result = kettlecorn("audit", "rows.parquet", *flags)
    assert result.returncode == 2 and message in result.stderr


def test_shards_of_many_sources_read_only_their_own(whole, tmp_path):
    for number in range(100):
        (tmp_path / f"{number}.py").write_text("x = 1\n")
    (tmp_path / "all.txt").write_text("".join(f"{number}.py\n" for number in range(100)))
    result = whole.run("build", tmp_path / "all.txt", *shard(3, 4), "--run-dir", tmp_path / "run", "--json")
    assert len(json.loads(result.stdout)["sources"]) == 25


def test_merged_shards_are_the_whole_eval(whole):
    for number in (0, 1):
        whole.seed(f"answers/shards/{number}-of-2", "whole_eval")
        result = whole.run(*whole.eval, *shard(number), "--run-dir", "answers", "--json")
        assert json.loads(result.stdout)["answers"] == 2 - number
    assert whole.run("merge", "answers").stdout == whole.evaluated.stdout.replace("whole_eval", "answers")
    whole.assert_same_verdicts("eval", "answers")


def test_merged_shards_are_the_whole_audit(whole):
    for number in range(3):  # the last has no row
        whole.run(*whole.audit, *shard(number, 3), "--run-dir", whole.seed(f"audit/{number}"))
    assert whole.run("merge", "audit").stdout == whole.audited.stdout
    whole.assert_same_verdicts("audit", "audit")
    whole.query("audit/1", "UPDATE audit_answers SET verdict = json_set(verdict, '$.status', 'internal_error')")
    assert "1 row unjudged; run the shards again" in whole.run("merge", "audit", status=3).stderr


@pytest.mark.parametrize(("kind", "like"), [("merge", "whole"), ("eval", "whole_eval"), ("audit", "whole_audit")])
def test_a_kill_at_any_moment_leaves_whole_files_and_the_same_results(shards, kind, like):
    def outputs(name):
        return shards.files(name, "datasets/*.parquet") | shards.files(name, "*.json*")

    def command(name):
        words = ["merge", "job/0", "job/1"] if kind == "merge" else getattr(shards, kind)
        return [*words, "--run-dir", shards.seed(name, like)]

    began = time.monotonic()
    shards.run(*command(f"timed_{kind}"))
    seconds = time.monotonic() - began
    killed = command(f"killed_{kind}")
    for share in (0.3, 0.6, 0.8, 0.95):
        words = [*shards.kettlecorn.prefix, *killed]
        with subprocess.Popen(words, cwd=shards.folder, env=shards.kettlecorn.environment) as process:
            time.sleep(share * seconds)
            process.kill()
        assert outputs(f"killed_{kind}").items() <= outputs(like).items()
    shards.run(*killed)
    assert outputs(f"killed_{kind}") == outputs(like) != {}


def test_a_node_sends_no_store_that_is_still_open(whole, tmp_path, monkeypatch):
    for name, value in (whole.kettlecorn.environment | {"KETTLECORN_CACHE": str(tmp_path)}).items():
        monkeypatch.setenv(name, value)
    runner = Runner("run", {"arguments": [*whole.audit, "--ray", "auto"], "directory": whole.folder, "sources": []})

    def run_shard():
        runner.start("2-of-3", {"id": 2, "count": 3, "device": 1, "cores": 1, "seed": 0})
        while (answer := runner.poll())[0] is None:
            pass
        return answer

    assert run_shard() == (0, [])
    with closing(sqlite3.connect(next(tmp_path.rglob("kettlecorn.sqlite")))) as reader:
        reader.execute("SELECT * FROM results").fetchall()
        status, [message] = run_shard()
    assert status == 3 and "could not be closed" in message


@pytest.fixture(scope="module")
def ray(whole):
    if importlib.util.find_spec("ray") is None:
        pytest.skip("Ray is not installed")
    apart = namespaces("--net", "--pid", "--kill-child", "--mount-proc")  # Ray never runs outside them
    commands = {"no_gpu": ["audit", "rows.parquet", "--device", "cuda"], "no_file": ["audit", "rows.parquet"]}
    for kind, source in {"build": "whole", "eval": "whole_eval", "audit": "whole", "trajectories": "whole"}.items():
        commands[kind] = [*getattr(whole, kind), "--num-shards", "2", "--run-dir", f"ray_{kind}"]
        for number in (0, 1):
            whole.seed(f"ray_{kind}/.shards/{number}-of-2", source)
    commands["interrupted"] = [*whole.build[:2], ARCHIVE, *whole.build[2:], "--num-shards=2", "--run-dir=ray_lost"]
    for number in (0, 1):
        whole.seed(f"ray_lost/.shards/{number}-of-2")
    result = subprocess.run(
        [*apart, sys.executable, Path(__file__).with_name("two_nodes.py"), json.dumps(commands)],
        cwd=whole.folder,
        env=whole.kettlecorn.environment,
        capture_output=True,
        text=True,
        timeout=1800,
    )
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def test_ray_gives_the_whole_build(whole, ray):
    assert ray["build"]["status"] == 0, ray["build"]["err"]
    whole.assert_same_build("ray_build")
    assert ray["build"]["err"].count("missing: no such file or folder") == 1


@pytest.mark.parametrize("kind", ["eval", "audit"])
def test_ray_gives_the_whole_verdicts(whole, ray, kind):
    assert ray[kind]["status"] == 0, ray[kind]["err"]
    whole.assert_same_verdicts(kind, f"ray_{kind}")


def test_ray_gives_every_rows_trajectory(whole, ray):
    assert ray["trajectories"]["status"] == 0, ray["trajectories"]["err"]
    assert len(whole.files("ray_trajectories", "trajectories/*.json")) == len(whole.rows("whole"))


def test_shards_end_with_the_command_and_a_lost_nodes_are_redone(whole, ray):
    seen = ray["interrupted"]
    assert seen["status"] == 0, seen["err"]
    assert seen["shards_at_kill"] > 0 and "lost: " in seen["err"]
    assert whole.rows("ray_lost") == whole.rows("whole")
    assert not list(whole.folder.glob("head/ray/**/kettlecorn.sqlite*"))


def test_ray_reports_to_nobody(ray):
    assert set(ray["asked"]) == {ARCHIVE}
    assert "raylet" in ray["programs"] and "dashboard.py" not in ray["programs"]


@pytest.mark.parametrize(
    ("name", "message"),
    [("no_cluster", "Connection refused"), ("no_gpu", "offers a GPU"), ("no_file", "rows.parquet: no such file")],
)
def test_ray_says_what_is_missing(ray, name, message):
    assert ray[name]["status"] == 2 and message in ray[name]["err"].splitlines()[-1]
