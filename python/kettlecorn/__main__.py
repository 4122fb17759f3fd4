"""The console script: becomes the executable inside the package, and tells it which Python to use."""

import os
import sys
from pathlib import Path


def main() -> None:
    package = Path(__file__).resolve().parent
    binary = package / "bin" / "kettlecorn"
    environment = {**os.environ, "KETTLECORN_PYTHON": sys.executable, "KETTLECORN_PACKAGE": str(package)}
    try:
        os.execve(binary, ["kettlecorn", *sys.argv[1:]], environment)
    except OSError as error:
        print(f"kettlecorn: cannot run {binary}: {error.strerror}. In a checkout, run `make`.", file=sys.stderr)
        sys.exit(3)


if __name__ == "__main__":
    main()
