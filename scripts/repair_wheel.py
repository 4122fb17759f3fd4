"""Turns the wheel in BUILD/dist into a manylinux wheel: auditwheel bundles its libraries, and this adds their licences.

It needs Debian or Ubuntu, whose packages say which licence each file has.
"""

import argparse
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

MAX_BYTES = 40_000_000
# auditwheel looks for patchelf on PATH.
ENVIRONMENT = {**os.environ, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
NOTICE = """Kettlecorn's binaries hold code from these packages of {system}, or load it from kettlecorn.libs/.
The libraries there are the packages' own, with only their names and search paths changed, and may be replaced.
`apt-get source NAME=VERSION` fetches a package's source. NAME.txt gives its copyright and licence, and
common-licenses/ has the texts that those refer to.

"""


def run(*command: object) -> str:
    return subprocess.check_output([str(word) for word in command], env=ENVIRONMENT, text=True)


def only(folder: Path, pattern: str) -> Path:
    (found,) = folder.glob(pattern)
    return found


def packages_in(build: Path, unpacked: Path) -> set[str]:
    compiled = [os.path.normpath(file) for file in (build / "third_party_files.txt").read_text().splitlines()]
    # auditwheel puts a hash into each name.
    bundled = [re.sub(r"-[0-9a-f]{8}\.", ".", path.name) for path in (unpacked / "kettlecorn.libs").iterdir()]
    owners = run("dpkg-query", "-S", *compiled, *(f"*/{name}" for name in bundled))
    return {line.partition(":")[0] for line in owners.splitlines()}


def write_licences(packages: set[str], folder: Path) -> None:
    (folder / "common-licenses").mkdir(parents=True)
    sources = set()
    for package in sorted(packages):
        source = run("dpkg-query", "-W", "-f", "${source:Package}=${source:Version}\n", package).split()[0]
        sources.add(source)
        text = Path("/usr/share/doc", package, "copyright").read_bytes()
        (folder / f"{source.partition('=')[0]}.txt").write_bytes(text)
        for common in Path("/usr/share/common-licenses").iterdir():
            if re.search(rf"common-licenses/{re.escape(common.name)}(?![\w-])".encode(), text):
                shutil.copy(common, folder / "common-licenses")
    notice = NOTICE.format(system=platform.freedesktop_os_release()["PRETTY_NAME"])
    (folder / "README.txt").write_text(notice + "\n".join(sorted(sources)) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("output", type=Path)
    arguments = parser.parse_args()
    arguments.output.mkdir()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        run(sys.executable, "-m", "auditwheel", "repair", "-w", folder, only(arguments.build, "dist/*.whl"))
        run(sys.executable, "-m", "wheel", "unpack", "-d", folder / "unpacked", only(folder, "*.whl"))
        unpacked = only(folder, "unpacked/*")
        write_licences(packages_in(arguments.build, unpacked), only(unpacked, "*.dist-info") / "licenses/third-party")
        run(sys.executable, "-m", "wheel", "pack", "-d", arguments.output, unpacked)
    wheel = only(arguments.output, "*.whl")
    size = wheel.stat().st_size
    print(f"{wheel}: {size / 1e6:.1f} MB")
    if size > MAX_BYTES:
        sys.exit(f"the wheel should stay under {MAX_BYTES / 1e6:.0f} MB: link the largest library statically")


if __name__ == "__main__":
    main()
