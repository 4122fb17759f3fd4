import json
import os
import sys
from dataclasses import dataclass
from pathlib import Path

from kettlecorn.download.connection import Connection, DownloadError
from kettlecorn.download.pip_settings import read_pip_settings
from kettlecorn.download.pypi import download_package


@dataclass
class Request:
    is_package: bool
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
            print(download_package(request.location, request.version, pip, file, request.max_bytes))
        else:
            with file.open("wb") as out:
                Connection(ca_bundle=pip.connection.ca_bundle).get(request.location, out, request.max_bytes)
    except DownloadError as error:
        print(error)
        sys.exit(2)
