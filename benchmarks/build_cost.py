"""The processor time, rate and memory of one `kettlecorn build`. Arguments that it does not know go to that command.

Processor time is that of every process, and includes some seconds for importing torch. With `--calls` it is broken down
by what the workers were asked to do.
"""

import argparse
import os
import re
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path

from build_throughput import build, processor_seconds

CALLS_SHOWN = 15


def print_calls(log: Iterable[str], classes: int, seconds: float) -> None:
    milliseconds: defaultdict[str, float] = defaultdict(float)
    counts: Counter[str] = Counter()
    for found in filter(None, (re.search(r"([\d.]+) ms busy  worker \d+  (\S+)", line) for line in log)):
        milliseconds[found[2]] += float(found[1])
        counts[found[2]] += 1
    for name, total in sorted(milliseconds.items(), key=lambda item: -item[1])[:CALLS_SHOWN]:
        print(f"{total / classes:8.1f} ms a class in {counts[name] / classes:5.1f} calls of {name}")
    outside = 1000 * seconds - sum(milliseconds.values())
    print(f"{outside / classes:8.1f} ms a class outside calls: start-up, forks and the main process")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--folder", type=Path, required=True, help="a new one; the run folder is its run/")
    parser.add_argument("--calls", action="store_true")
    arguments, rest = parser.parse_known_args()
    if arguments.calls:
        os.environ["KETTLECORN_LOG_CALLS"] = "1"
    with tempfile.TemporaryFile("w+") as log:
        result = build(rest, arguments.folder, log if arguments.calls else sys.stderr)
        seconds = processor_seconds()
        print(f"{result.classes} classes, {result.verified} verified, {result.rows} rows, in {result.seconds:.0f} s")
        print(f"{result.verified / result.seconds:.2f} verified pairs a second")
        print(f"{seconds:.0f} processor-seconds: {seconds / result.classes:.3f} a class")
        print(f"{result.peak_bytes / 1e6:.0f} MB at most in the main process")
        if arguments.calls:
            log.seek(0)
            print_calls(log, result.classes, seconds)


if __name__ == "__main__":
    main()
