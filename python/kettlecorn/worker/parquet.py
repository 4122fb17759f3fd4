"""Reads and writes Parquet files in batches.

pyarrow starts threads when it is imported, so that happens in the worker and not in the parent that forks it.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

ROWS_PER_READ = 32
ROW_GROUP_BYTES = 32 << 20


@dataclass
class _Output:
    writer: Any
    pending: list[Any] = field(default_factory=list)

    def write(self, at_least: int) -> None:
        import pyarrow

        if sum(table.nbytes for table in self.pending) >= at_least:
            self.writer.write_table(pyarrow.concat_tables(self.pending))
            self.pending.clear()


@dataclass
class _State:
    outputs: dict[str, _Output] = field(default_factory=dict)
    source: Any = None
    batches: Iterator[Any] | None = None


_state = _State()


def create(folder: str, files: list[str], types: dict[str, str], metadata: dict[str, str]) -> None:
    import pyarrow.parquet

    def arrow_type(name: str) -> Any:
        return pyarrow.list_(pyarrow.string()) if name == "strings" else pyarrow.type_for_alias(name)

    schema = pyarrow.schema({column: arrow_type(name) for column, name in types.items()}, metadata)
    for file in files:
        _state.outputs[file] = _Output(pyarrow.parquet.ParquetWriter(Path(folder) / file, schema, compression="zstd"))


def append(rows: list[dict[str, Any]]) -> None:
    import pyarrow

    for file, output in _state.outputs.items():
        if chosen := [row["values"] for row in rows if file in row["files"]]:
            output.pending.append(pyarrow.Table.from_pylist(chosen, output.writer.schema))
            output.write(at_least=ROW_GROUP_BYTES)


def finish() -> None:
    for output in _state.outputs.values():
        output.write(at_least=1)
        output.writer.close()


def start_reading(path: str) -> dict[str, Any]:
    import pyarrow.parquet

    source = _state.source = pyarrow.parquet.ParquetFile(path)
    pairs = (source.schema_arrow.metadata or {}).items()
    metadata = {key.decode(errors="replace"): value.decode(errors="replace") for key, value in pairs}
    return {"columns": source.schema_arrow.names, "rows": source.metadata.num_rows, "metadata": metadata}


def read(columns: list[str]) -> list[dict[str, Any]]:
    if _state.batches is None:
        _state.batches = _state.source.iter_batches(ROWS_PER_READ, columns=columns, use_threads=False)
    return next((batch.to_pylist() for batch in _state.batches if batch.num_rows), [])
