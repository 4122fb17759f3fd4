"""Where `pip download` would look for a package, and how it would connect. pip itself may not be installed."""

import configparser
import os
import sys
from dataclasses import dataclass
from pathlib import Path

from kettlecorn.download.connection import Connection, DownloadError


@dataclass
class PipSettings:
    indexes: list[str]
    find_links: list[str]  # folders, or pages of links
    connection: Connection


def configuration_files() -> list[str]:
    """Each overrides those before it."""
    named = os.getenv("PIP_CONFIG_FILE", "")
    if named == os.devnull:
        return []
    system = [f"{folder}/pip/pip.conf" for folder in (os.getenv("XDG_CONFIG_DIRS") or "/etc/xdg").split(":")]
    home = os.path.expanduser("~")
    user = [f"{home}/.pip/pip.conf", f"{os.getenv('XDG_CONFIG_HOME') or home + '/.config'}/pip/pip.conf"]
    return [*system, "/etc/pip.conf", *([] if os.path.exists(named) else user), f"{sys.prefix}/pip.conf", named]


def read_configuration() -> dict[str, str]:
    parser = configparser.RawConfigParser(strict=False, allow_no_value=True)
    parser.optionxform = lambda optionstr: optionstr.lower().replace("_", "-")  # type: ignore[method-assign]
    for file in filter(os.path.isfile, configuration_files()):
        try:
            parser.read_string(Path(file).read_text("utf-8-sig", errors="replace"))
        except (OSError, configparser.Error):
            # The parser's message would quote a line, which may hold a password.
            raise DownloadError(f"cannot read {file} as pip's configuration, in UTF-8") from None
    sections = filter(parser.has_section, ("global", "install", "download"))
    return {key: value for section in sections for key, value in parser.items(section) if value}


def read_pip_settings() -> PipSettings:
    values = read_configuration()

    def get(key: str) -> str:
        return os.path.expanduser((os.getenv("PIP_" + key.upper().replace("-", "_")) or values.get(key, "")).strip())

    connection = Connection(
        ca_bundle=get("cert") or os.getenv("REQUESTS_CA_BUNDLE") or os.getenv("CURL_CA_BUNDLE", ""),
        client_cert=get("client-cert"),
        proxy=get("proxy"),
        trusted_hosts=get("trusted-host").split(),
    )
    if (timeout := get("timeout") or get("default-timeout")).isdecimal() and int(timeout) > 0:
        connection.timeout = int(timeout)
    if get("retries").isdecimal():
        connection.retries = int(get("retries"))
    indexes = (get("index-url") or "https://pypi.org/simple").split() + get("extra-index-url").split()
    no_index = get("no-index").lower() in ("1", "true", "yes", "on")
    return PipSettings([] if no_index else indexes, get("find-links").split(), connection)
