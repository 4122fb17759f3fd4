import pyarrow.parquet
import pytest

from report.conftest import browser, open_report  # noqa: F401


@pytest.fixture(scope="module")
def succeed(kettlecorn):
    def run(*arguments):
        result = kettlecorn(*arguments)
        assert result.returncode == 0, result.stderr
        return result

    return run


@pytest.fixture(scope="module")
def build(succeed, tmp_path_factory):
    """Builds {name: task}, and returns the run folder and its rows."""

    def run(tasks, *flags):
        root = tmp_path_factory.mktemp("built")
        (root / "tasks").mkdir()
        for name, source in tasks.items():
            (root / f"tasks/{name}.py").write_text(source)
        flags = ["--generator", "writer", "--keep-benchmarks", "--device", "cpu", *flags]
        succeed("build", "--synthetic-data-dir", root / "tasks", "--run-dir", root / "run", *flags)
        return root / "run", pyarrow.parquet.read_table(root / "run/datasets/dataset.parquet").to_pylist()

    return run
