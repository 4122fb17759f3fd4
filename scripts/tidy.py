"""Runs clang-tidy on the C++ files that have changed since they last passed.

A pass is remembered under a hash of the file, the project's headers that it includes, its flags, the checks and
clang-tidy's version. No path of the checkout is in the hash, so clones share the results.
"""

import argparse
import functools
import hashlib
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "kettlecorn-dev" / "tidy"


def newest_clang_tidy() -> str:
    versions = [int(path.name.rpartition("-")[2]) for path in Path("/usr/bin").glob("clang-tidy-[0-9][0-9]")]
    return f"clang-tidy-{max(versions)}" if versions else "clang-tidy"


@functools.cache
def includes_of(file: Path) -> list[Path]:
    names = re.findall(r'^\s*#\s*include "([^"]+)"', file.read_text(), re.MULTILINE)
    candidates = (folder / name for name in names for folder in (file.parent, ROOT / "src", ROOT / "tests"))
    return [path.resolve() for path in candidates if path.is_file()]


def key_of(file: Path, command: str, version: str) -> str:
    files, waiting = {ROOT / ".clang-tidy"}, [file]
    while waiting:
        if (path := waiting.pop()) not in files:
            files.add(path)
            waiting += includes_of(path)
    parts = [version, command.replace(str(ROOT), ""), *(path.read_text() for path in sorted(files))]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, default=[ROOT], help="only these files and folders")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    arguments = parser.parse_args()

    tidy = newest_clang_tidy()
    version = subprocess.run([tidy, "--version"], capture_output=True, text=True, check=True).stdout
    version = re.sub(r"Host CPU.*", "", version)
    receipts = {
        file: CACHE / key_of(file, entry["command"], version)
        for entry in json.loads((ROOT / "build/compile_commands.json").read_text())
        for file in [Path(entry["file"]).resolve()]
        if any(file.is_relative_to(path.resolve()) for path in arguments.paths)
    }
    if not receipts:
        parser.error("the build compiles none of these files")
    CACHE.mkdir(parents=True, exist_ok=True)

    def passes(file: Path) -> bool:
        command = [tidy, "-p", str(ROOT / "build"), "--quiet", "--extra-arg=-Wno-unknown-warning-option", str(file)]
        result = subprocess.run(command, capture_output=True, text=True)
        if result.returncode == 0:
            receipts[file].touch()
        else:
            print(result.stdout or result.stderr, flush=True)
        return result.returncode == 0

    changed = [file for file, receipt in receipts.items() if not receipt.exists()]
    with ThreadPoolExecutor(arguments.jobs) as pool:
        failures = list(pool.map(passes, changed)).count(False)
    print(f"{tidy}: {len(receipts)} files, {len(changed)} checked anew, {failures} with findings")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
