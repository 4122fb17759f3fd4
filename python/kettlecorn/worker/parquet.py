"""Reads and writes Parquet files in batches.

pyarrow starts threads when it is imported, so that happens in the worker and not in the parent that forks it.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import unquote
from uuid import UUID

from kettlecorn.worker.calls import worker_call

ROW_GROUP_BYTES = 32 << 20
PARTITION_VALUES = {"__HIVE_DEFAULT_PARTITION__": None, "true": True, "false": False}


Row = dict[str, object]


@dataclass
class Column:
    name: str
    type: str


@dataclass
class NewRow:
    values: Row
    files: list[str]


@dataclass
class TableInfo:
    columns: list[str]
    rows: int
    metadata: dict[str, str]


@dataclass
class _Output:
    writer: Any
    pending: list[Any] = field(default_factory=list)

    def write(self, at_least: int) -> None:
        import pyarrow

        if sum(table.nbytes for table in self.pending) >= at_least:
            self.writer.write_table(pyarrow.concat_tables(self.pending))
            self.pending.clear()


class _Part:
    """One file of a table. Some columns are not stored in it: its partition's, and an index that is a range."""

    def __init__(self, path: str, name: str) -> None:
        import pyarrow.parquet

        self.path = path
        with pyarrow.parquet.ParquetFile(path) as file:
            schema, self.rows = file.schema_arrow, file.metadata.num_rows
        pairs = (schema.metadata or {}).items()
        self.metadata = {key.decode(errors="replace"): value.decode(errors="replace") for key, value in pairs}
        self.stored: list[str] = schema.names
        partitions = (map(unquote, folder.split("=", 1)) for folder in Path(name).parent.parts if "=" in folder)
        self.partition = {key: PARTITION_VALUES.get(value, value) for key, value in partitions}
        self.ranges: dict[str, range] = {}
        for index in json.loads(self.metadata.pop("pandas", "{}")).get("index_columns", []):
            if isinstance(index, dict) and index["name"] is not None:
                values = range(index["start"], index["stop"], index["step"])
                if len(values) == self.rows:
                    self.ranges[index["name"]] = values
        self.columns = [*self.stored, *self.partition, *self.ranges]

    def batches(self, columns: list[str], count: int) -> Iterator[list[Row]]:
        import pyarrow.parquet

        stored = [column for column in columns if column in self.stored]
        others = [column for column in columns if column not in self.stored]
        position = 0
        with pyarrow.parquet.ParquetFile(self.path) as file:
            for batch in file.iter_batches(count, columns=stored, use_threads=False):
                rows = [{name: _plain(value) for name, value in row.items()} for row in batch.to_pylist()]
                for row in rows:
                    for name in others:
                        row[name] = self.ranges[name][position] if name in self.ranges else self.partition.get(name)
                    position += 1
                if rows:
                    yield rows


def _plain(value: Any) -> Any:
    return str(value) if isinstance(value, UUID) else value


@dataclass
class _State:
    outputs: dict[str, _Output] = field(default_factory=dict)
    parts: list[_Part] = field(default_factory=list)
    batches: Iterator[list[Row]] | None = None


_state = _State()


@worker_call
def create(folder: str, files: list[str], columns: list[Column], metadata: dict[str, str]) -> None:
    import pyarrow.parquet

    def arrow_type(name: str) -> Any:
        return pyarrow.list_(pyarrow.string()) if name == "strings" else pyarrow.type_for_alias(name)

    schema = pyarrow.schema({column.name: arrow_type(column.type) for column in columns}, metadata)
    for file in files:
        _state.outputs[file] = _Output(pyarrow.parquet.ParquetWriter(Path(folder) / file, schema, compression="zstd"))


@worker_call
def append(rows: list[NewRow]) -> None:
    import pyarrow

    for file, output in _state.outputs.items():
        if chosen := [row.values for row in rows if file in row.files]:
            output.pending.append(pyarrow.Table.from_pylist(chosen, output.writer.schema))
            output.write(at_least=ROW_GROUP_BYTES)


@worker_call
def finish() -> None:
    for output in _state.outputs.values():
        output.write(at_least=1)
        output.writer.close()


@worker_call
def start_reading(parts: list[tuple[str, str]]) -> TableInfo:
    _state.parts = [_Part(*part) for part in parts]
    return TableInfo(
        columns=sorted({column for part in _state.parts for column in part.columns}),
        rows=sum(part.rows for part in _state.parts),
        metadata={key: value for part in _state.parts for key, value in part.metadata.items()},
    )


@worker_call
def read(columns: list[str], count: int) -> list[Row]:
    if _state.batches is None:
        _state.batches = (rows for part in _state.parts for rows in part.batches(columns, count))
    return next(_state.batches, [])


@worker_call
def rewind() -> None:
    _state.batches = None
