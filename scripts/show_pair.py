"""Prints one pair of a dataset: the kernel writer's shortest, unless a row's uuid is given."""

import argparse

import pyarrow.parquet


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("uuid", nargs="?", type=int)
    arguments = parser.parse_args()

    batches = pyarrow.parquet.ParquetFile(arguments.dataset).iter_batches(256)
    rows = (row for batch in batches for row in batch.to_pylist() if arguments.uuid in (None, row["uuid"]))
    row = min(
        rows,
        key=lambda row: (not row.get("pure"), row.get("generator") != "writer", len(row["triton_code"])),
        default=None,
    )
    if row is None:
        parser.error(f"{arguments.dataset} has no such row")
    print(f"# ---- The task: {row['entry_point']}, from {row['repo_name']} ----\n\n{row['python_code']}")
    print(f"# ---- Its Triton form ----\n\n{row['triton_code']}")


if __name__ == "__main__":
    main()
