"""Finds a package's release with unearth's parsers. Its PackageFinder is not used, because that reports a refused login
as a missing package, and asks pypi.org when pip's index is turned off."""

import hashlib
import io
import os
import re
from dataclasses import dataclass
from pathlib import Path

import httpx2
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import InvalidVersion, Version
from unearth.collector import IndexPage, parse_html_page, parse_json_response
from unearth.evaluator import Evaluator
from unearth.link import Link

from kettlecorn.download.connection import Connection, DownloadError, NotFoundError, resolve_url, without_credentials
from kettlecorn.download.pip_settings import PipSettings

MAX_PAGE_BYTES = 64 << 20
ACCEPT = "application/vnd.pypi.simple.v1+json, text/html;q=0.1"
READABLE_ARCHIVES = (".tar.gz", ".tgz", ".zip", ".tar", ".whl")


@dataclass
class Release:
    link: Link
    filename: str
    version: Version

    def rank(self) -> tuple[bool, bool, Version, bool, bool, str]:
        # A source archive also holds tests and examples, which show how the modules are called.
        is_source, is_pure = not self.filename.endswith(".whl"), self.filename.endswith("-any.whl")
        return not self.link.is_yanked, not self.version.is_prerelease, self.version, is_source, is_pure, self.filename


def links_at(location: str, connection: Connection) -> list[Link]:
    if location.startswith("file://") or "://" not in location:
        folder = Link(location).file_path if "://" in location else Path(location).absolute()
        return [Link.from_path(file) for file in folder.glob("*")]
    body = io.BytesIO()
    try:
        response = connection.get(location, body, MAX_PAGE_BYTES, ACCEPT)
        is_json = "json" in response.headers.get("Content-Type", "")
        # unearth overlooks a mark of yanking that has no value.
        content = re.sub(rb"data-yanked(?=[\s/>])(?!\s*=)", b'data-yanked=""', body.getvalue())
        page = IndexPage(Link(str(response.url)), content.decode(errors="replace").encode(), "utf-8", "")
        return list(parse_json_response(page) if is_json else parse_html_page(page))
    except NotFoundError:
        return []
    except (AttributeError, TypeError, ValueError):
        raise DownloadError(f"{without_credentials(location)} is not a package index's page") from None


def find_releases(name: str, pip: PipSettings) -> list[Release]:
    os.environ["UNEARTH_LOOSE_FILENAME"] = "1"  # an old file's version may have a hyphen
    evaluator = Evaluator(name, ignore_compatibility=True, allow_yanked=True)
    releases, failures = [], []
    for location in [f"{index.rstrip('/')}/{name}/" for index in pip.indexes] + pip.find_links:
        try:
            for link in links_at(location, pip.connection):
                file = Link(link.parsed.path.rpartition("/")[2])  # unearth would cut a whole path at an "@"
                if file.filename.endswith(READABLE_ARCHIVES) and (package := evaluator.evaluate_link(file)):
                    releases.append(Release(link, file.filename, Version(str(package.version))))
        except DownloadError as error:
            failures.append(error)
    if releases:
        return releases
    if failures:
        raise failures[0]
    if pip.indexes:
        raise DownloadError(f"no such package at {without_credentials(pip.indexes[0])}")
    raise DownloadError("no such package among pip's find-links, and its index is turned off")


def choose_release(releases: list[Release], version: str) -> Release:
    newest = max(releases, key=Release.rank)
    if not version:
        if newest.link.is_yanked:
            raise DownloadError("every release has been yanked: name one with ==VERSION")
        return newest
    try:
        wanted = Version(version)
    except InvalidVersion:
        raise DownloadError("expected pypi:name or pypi:name==version") from None
    matching = [release for release in releases if wanted in (release.version, Version(release.version.public))]
    if not matching:
        raise DownloadError(f"no version {version} (the newest is {newest.version})")
    return max(matching, key=Release.rank)


def choose_pure_release(releases: list[Release], specifier: str) -> Release:
    """The newest that is allowed: its wheel for any platform, or its source archive if it has no wheel at all."""
    try:
        allowed = set(SpecifierSet(specifier).filter(release.version for release in releases))
    except InvalidSpecifier:
        raise DownloadError(f"{specifier} is not a version specifier") from None
    is_pinned = specifier.startswith("==")
    matching = [one for one in releases if one.version in allowed and (is_pinned or not one.link.is_yanked)]
    if not matching:
        raise DownloadError("no such release")
    newest = max(matching, key=Release.rank)
    wheels = [one for one in matching if one.version == newest.version and one.filename.endswith(".whl")]
    if wheels and not max(wheels, key=Release.rank).filename.endswith("-any.whl"):
        raise DownloadError("it is not pure Python")
    return max(wheels, key=Release.rank, default=newest)


def download_release(name: str, release: Release, pip: PipSettings, file: Path, max_bytes: int) -> str:
    """Returns the release's link for the dataset, which is empty for a local file."""
    link = release.link
    if link.comes_from is None:  # only a folder's listing may name a local file
        file.symlink_to(link.file_path)
        return ""
    url = str(resolve_url(httpx2.URL(link.comes_from), link.url_without_fragment))
    with file.open("w+b") as out:
        pip.connection.get(url, out, max_bytes)
        out.seek(0)
        stated = (link.hash_option or {}).get("sha256", [""])[0]
        if stated and stated.lower() != hashlib.file_digest(out, "sha256").hexdigest():
            raise DownloadError(f"{release.filename} does not have the SHA-256 that the index states")
    if link.comes_from.startswith("https://pypi.org/"):
        return f"https://pypi.org/project/{name}/{release.version}/"
    return without_credentials(url.partition("?")[0])
