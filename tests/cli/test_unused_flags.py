"""No flag that cannot take effect is passed over in silence."""

import json
import shlex
from pathlib import Path

import pytest

from judge.ranks.sources import SQUARES
from serve.serving import RELU, RIGHT

ROWS = Path(__file__).parents[1] / "store/version_1/whole/datasets/dataset.parquet"
NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}


@pytest.fixture
def run(kettlecorn, tmp_path):
    files = {"plain/1_Relu.py": RELU, "ranks/1_squares.py": SQUARES, "both/1_Relu.py": RELU, "both/2_sum.py": SQUARES}
    files |= {"answer.py": RIGHT, "batch.jsonl": json.dumps({"task": RELU, "reply": RIGHT})}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    return lambda line: kettlecorn(*shlex.split(line), cwd=tmp_path, env=NO_GPU)


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("judge plain/1_Relu.py answer.py --shape 8,8 --trials 8", "--shape, --trials have no effect"),
        ("judge ranks/1_squares.py answer.py --mode train", "--mode has no effect on a multi-rank task"),
        ("judge --batch batch.jsonl --entry-point Model", "--entry-point has no effect with --batch"),
        ("judge --batch batch.jsonl --baseline compile --no-timing", "--baseline has no effect with --no-timing"),
        ("eval --tasks both --problems 1 --run-dir out --ranks 4", "--ranks has no effect"),
        ("eval --tasks plain --run-dir out --answers plain --field reply", "--field has no effect"),
        ("tasks plain --trials 2", "--trials has no effect"),
        ("audit rows.parquet --shape 8,8", "--shape has no effect"),
        ("build plain --run-dir out --trials 2", "--trials has no effect"),
        ("generate --tasks plain --dry-run --shape 8,8", "--shape has no effect"),
        ("generate --tasks plain --dry-run --drop-start-token", "--drop-start-token has no effect"),
        ("synth -o out --temperature 1 --tries 2", "--temperature, --tries have no effect without --model"),
        ("episodes out --reward correctness -j 2", "--reward, --jobs have no effect without --judge"),
    ],
)
def test_a_flag_that_would_mislead_is_refused(run, tmp_path, line, complaint):
    result = run(line)
    assert (result.returncode, result.stdout) == (2, "") and complaint in result.stderr, result.stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("line", "remark"),
    [
        ("generate --tasks plain --dry-run --turns 2 --baseline compile", "--baseline has no effect without a GPU"),
        ("generate --tasks plain --dry-run --timeout 9", "--timeout has no effect with one turn"),
        ("tasks plain --no-check --precision bf16", "--precision has no effect with --no-check"),
        (f"export '{ROWS}' -o out --no-judge --format alpaca --style chat", "--style has no effect"),
        ("synth --list-operators --count 3", "--count has no effect with --list-operators"),
        ("generate --tasks both --dry-run --ranks 4 --mode train --rules strict", None),
    ],
)
def test_a_harmless_flag_is_named(run, line, remark):
    result = run(line)
    assert result.returncode == 0 and (remark in result.stderr if remark else result.stderr == ""), result.stderr


def test_serve_names_its_harmless_flags_before_it_starts(run):
    flags = "--tasks plain --no-store --run-dir out --seed 1 --reward roofline --weight-by-kernel-share --ranks 2"
    *remarks, error = run(f"serve {flags} --token-file missing").stderr.splitlines()
    named = ["--run-dir", "--seed", "--reward", "--ranks", "--weight-by-kernel-share"]
    assert [remark.split()[1] for remark in remarks] == named and "missing" in error
