import json
import os
import sys
from dataclasses import dataclass
from pathlib import Path

from kettlecorn.download.connection import Connection, DownloadError
from kettlecorn.download.pip_settings import read_pip_settings
from kettlecorn.download.pypi import choose_pure_release, choose_release, download_release, find_releases


@dataclass
class Request:
    is_package: bool
    is_requirement: bool  # of another source; `version` is then a specifier
    location: str  # a package's normalised name, or an archive's URL
    version: str
    file: str
    max_bytes: int


def main() -> None:
    """Prints the package's link. If the source is at fault, it prints why and exits with status 2."""
    request = Request(**json.loads(os.environ["KETTLECORN_DOWNLOAD"]))
    file = Path(request.file)
    try:
        pip = read_pip_settings()
        if request.is_package:
            choose = choose_pure_release if request.is_requirement else choose_release
            release = choose(find_releases(request.location, pip), request.version)
            print(download_release(request.location, release, pip, file, request.max_bytes))
        else:
            with file.open("wb") as out:
                Connection(ca_bundle=pip.connection.ca_bundle).get(request.location, out, request.max_bytes)
    except DownloadError as error:
        print(error)
        sys.exit(2)
