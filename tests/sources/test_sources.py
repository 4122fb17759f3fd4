"""Sources through `kettlecorn build`. They hold no module, so torch never starts; a file with a syntax error, which the
build names, shows which files it was given."""

import base64
import gzip
import hashlib
import http.server
import io
import json
import os
import shutil
import ssl
import subprocess
import tarfile
import threading
import zipfile

import pytest

MARK = "def (:\n"


def tar_bytes(files):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w") as archive:
        for name, text in files.items():
            entry = text if isinstance(text, tarfile.TarInfo) else tarfile.TarInfo(name)
            content = b"" if entry is text else text.encode()
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return gzip.compress(data.getvalue(), 1, mtime=0)


def zip_bytes(files):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return data.getvalue()


def link(name, target, kind=tarfile.SYMTYPE):
    entry = tarfile.TarInfo(name)
    entry.type, entry.linkname = kind, str(target)
    return entry


@pytest.fixture
def build(kettlecorn, tmp_path):
    """Builds with none of this machine's settings for pip and git, and gives the result its summary's sources."""
    clean = {name: "" for name in os.environ if name.startswith("PIP_") or name.lower().endswith("_proxy")}
    clean |= {"PIP_CONFIG_FILE": os.devnull, "PIP_NO_INDEX": "1", "GIT_CONFIG_GLOBAL": os.devnull}

    def run(*sources, run_dir="run", **env):
        result = kettlecorn("build", *sources, "--run-dir", run_dir, "--json", cwd=tmp_path, env=clean | env)
        result.sources = json.loads(result.stdout)["sources"] if result.returncode == 0 else None
        return result

    return run


@pytest.fixture
def serve():
    """Starts a server on loopback for {path: body}, where a body may be a function of the request."""
    servers = []

    def start(pages, tls=None):
        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                page = pages.get(self.path)
                status, headers, body = page(self) if callable(page) else (200 if page else 404, {}, page or b"")
                self.send_response(status)
                for name, value in ({"Content-Length": len(body)} | headers).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *arguments):
                pass

        server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        servers.append(server)
        return f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


def git(folder, *arguments):
    command = ["git", "-C", folder, "-c", "user.name=t", "-c", "user.email=t@example.org", *arguments]
    environment = {"PATH": os.environ["PATH"], "GIT_CONFIG_GLOBAL": os.devnull}
    return subprocess.run(command, env=environment, check=True, capture_output=True, text=True).stdout.strip()


@pytest.fixture
def repository(tmp_path):
    folder = tmp_path / "hub/owner/repo"
    folder.mkdir(parents=True)
    git(folder, "init", "--initial-branch=main")
    (folder / ".gitattributes").write_text("*.py export-ignore\n")
    commits = []
    for name in ("first", "second"):
        (folder / f"{name}.py").write_text(MARK)
        git(folder, "add", ".")
        git(folder, "commit", "-m", name)
        git(folder, "tag", "-a", "-m", name, name)
        commits.append(git(folder, "rev-parse", "HEAD"))
    return folder, commits


def test_archives_are_unpacked_without_their_wrapper(build, tmp_path):
    files = {"repo-main/src/naïve model.py": MARK, "repo-main/weights.bin": "0", "__MACOSX/repo-main/._a.py": "\0"}
    (tmp_path / "a b.zip").write_bytes(zip_bytes(files))
    (tmp_path / "c.tar.gz").write_bytes(tar_bytes(files))
    (tmp_path / "d.tar").write_bytes(gzip.decompress(tar_bytes(files)))
    (tmp_path / "e-1.0-py3-none-any.whl").write_bytes(zip_bytes(files))
    result = build("a b.zip", "c.tar.gz", "d.tar", "e-1.0-py3-none-any.whl")
    assert [(s["repo_name"], s["skipped_files"]) for s in result.sources] == [("a b", 1), ("c", 1), ("d", 1), ("e", 1)]
    assert result.sources[1]["sha"] == hashlib.sha256(tar_bytes(files)).hexdigest()
    assert result.stderr.count(": skipped src/naïve model.py: ") == 4
    assert not list((tmp_path / "run").rglob("*.bin"))


def test_a_bad_source_gets_one_line_and_the_others_go_on(build, tmp_path):
    (tmp_path / "secret.py").write_text(MARK)
    huge = tarfile.TarInfo("huge.bin")
    huge.size = 9 << 30
    archives = {
        "text.zip": (b"not an archive" * 100, "not a readable zip"),
        "cut.zip": (zip_bytes({"a.py": MARK * 999, "b.py": MARK})[:-30], "not a readable zip"),
        "cut.tgz": (tar_bytes({"a.py": os.urandom(9999).hex()})[:5000], "not a readable zip"),
        "cut.tar": (gzip.decompress(tar_bytes({"a.bin": "0" * 10**6, "b.py": MARK}))[:300_000], "not a readable zip"),
        "up.zip": (zip_bytes({"../../../../escaped.py": MARK}), "points outside the archive"),
        "absolute.tgz": (tar_bytes({str(tmp_path / "escaped.py"): MARK}), "points outside the archive"),
        "deep.zip": (zip_bytes({"a/" * 70 + "a.py": MARK}), "limit of 64 folders"),
        "bomb.tar": (huge.tobuf(), "limit of 8 GiB"),
        "many.tgz": (gzip.compress(tarfile.TarInfo("a").tobuf() * 200_001, 1), "limit of 200000 entries"),
    }
    for name, (data, _) in archives.items():
        (tmp_path / name).write_bytes(data)
    causes = {name: cause for name, (_, cause) in archives.items()} | {"nowhere": "no such file or folder"}
    result = build(*causes, "secret.py")
    assert result.returncode == 0
    for source, (name, cause) in zip(result.sources, causes.items(), strict=False):
        assert cause in source["error"], name
        assert f"kettlecorn: {name}: {source['error']}" in result.stderr.splitlines()
    assert result.sources[-1]["error"] is None
    assert not list(tmp_path.rglob("escaped.py"))

    summary = (tmp_path / "run/summary.json").read_text()
    assert build("nowhere").returncode == 2
    assert (tmp_path / "run/summary.json").read_text() == summary


def test_links_and_huge_files_are_left_out(build, tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/secret.py").write_text(MARK)
    files = {
        "soft.py": link("soft.py", tmp_path / "outside/secret.py"),
        "hard.py": link("hard.py", tmp_path / "outside/secret.py", tarfile.LNKTYPE),
        "out": link("out", tmp_path / "outside"),
        "out/planted.py": "",
        "big.py": " " * (17 << 20),
        "large.py": " " * (5 << 20),
    }
    (tmp_path / "a.tgz").write_bytes(tar_bytes(files))
    result = build("a.tgz")
    assert result.stderr.count("are not followed") == 2
    assert "big.py: larger than the limit of 16 MiB" in result.stderr
    assert result.sources[0]["skipped_files"] == 4
    assert os.listdir(tmp_path / "outside") == ["secret.py"]
    assert not [path for path in (tmp_path / "run").rglob("*") if path.is_symlink()]


def test_git_gives_the_commit_that_was_named(build, repository, tmp_path):
    folder, (first, second) = repository
    hub = {"GITHUB_SERVER_URL": (tmp_path / "hub").as_uri()}
    refs = ["", "@first", f"@{first}", f"@{first[:8]}", "@main"]
    result = build(*(f"gh:owner/repo{ref}" for ref in refs), "gh:owner/repo@nothing", "gh:owner/gone", **hub)
    found = [(s["repo_name"], s["sha"], s["skipped_files"]) for s in result.sources[:5]]
    assert found == [("owner/repo", second, 2), *[("owner/repo", first, 1)] * 3, ("owner/repo", second, 2)]
    assert "nothing" in result.sources[5]["error"]
    assert "gone" in result.sources[6]["error"]

    git(folder, "commit", "--allow-empty", "-m", "third")
    assert build("gh:owner/repo", **hub).sources[0]["sha"] == second, "a resumed run keeps its commit"


def test_a_git_server_over_http(build, repository, serve):
    folder, (_, second) = repository
    git(folder, "update-server-info")
    store = folder / ".git"
    pages = {f"/a/b.git/{path.relative_to(store)}": path.read_bytes() for path in store.rglob("*") if path.is_file()}
    pages["/a/b.git/info/refs?service=git-upload-pack"] = pages["/a/b.git/info/refs"]
    url = serve(pages) + "/a/b.git"
    result = build(url.replace("://", "://me:secret@"))
    assert [result.sources[0][key] for key in ("repo_name", "sha", "repo_link")] == ["a/b", second, url]
    assert "secret" not in result.stdout + result.stderr


def test_a_checkout_says_where_it_came_from(build, repository):
    folder, (_, second) = repository
    git(folder, "remote", "add", "origin", "git@github.com:someone/thing.git")
    (folder / "untracked").mkdir()
    whole, file, untracked = build(folder, folder / "first.py", folder / "untracked").sources
    assert whole["repo_link"] == file["repo_link"] == f"https://github.com/someone/thing/tree/{second}"
    assert (whole["repo_name"], whole["sha"]) == ("someone/thing", second)
    assert (untracked["repo_name"], untracked["sha"]) == ("untracked", "")


def test_an_edited_checkout_does_not_claim_its_commit(build, repository, tmp_path):
    folder, (_, head) = repository
    git(folder, "remote", "add", "origin", "git@github.com:someone/thing.git")
    git(folder, "config", "filter.mark.clean", f"touch {tmp_path / 'filtered'}; cat")
    (folder / ".git/info").mkdir(exist_ok=True)
    (folder / ".git/info/attributes").write_text("* filter=mark\n")
    copies = {name: shutil.copytree(folder, tmp_path / name, symlinks=True) for name in ("same", "edited", "added")}
    (copies["same"] / "first.py").write_bytes(MARK.replace("\n", "\r\n").encode())
    (copies["same"] / "summary.json").write_text("{}")
    (copies["edited"] / "first.py").write_text(MARK + "# mine\n")
    (copies["added"] / "new.py").write_text(MARK)
    sources = build(*copies.values(), copies["added"] / "first.py").sources
    assert [source["sha"] for source in sources] == [head, f"{head}-dirty", f"{head}-dirty", head]
    assert sources[1]["repo_link"] == "https://github.com/someone/thing"
    assert not (tmp_path / "filtered").exists()


def index_pages(tmp_path, as_json):
    setup = f"open({str(tmp_path / 'ran')!r}, 'w')\n"
    files = {
        f"my_pkg-{version}.tar.gz": tar_bytes({f"p/v{version}.py": MARK, "p/setup.py": setup})
        for version in ("0.9", "0.10", "0.11", "1.0rc1", "0.1")
    }
    files["my_pkg-0.10-py3-none-any.whl"] = zip_bytes({"from_wheel.py": MARK})
    files["my_pkg-0.5-py3-none-any.whl"] = zip_bytes(
        {"only_wheel.py": MARK, "p.dist-info/METADATA": "Name: p\n\nUse it"}
    )
    digests = {name: hashlib.sha256(b"other" if "0.1." in name else data).hexdigest() for name, data in files.items()}
    if as_json:
        listing = [
            {"filename": n, "url": f"/f/{n}", "hashes": {"sha256": h}, "yanked": "0.11" in n}
            for n, h in digests.items()
        ]
        page = (200, {"Content-Type": "application/vnd.pypi.simple.v1+json"}, json.dumps({"files": listing}).encode())
    else:
        links = [
            f'<a href="../../f/{n}#sha256={h}" {"data-yanked" * ("0.11" in n)}>{n}</a>' for n, h in digests.items()
        ]
        page = (200, {"Content-Type": "text/html"}, "\n".join(links).encode())
    return {"/simple/my-pkg/": lambda request: page} | {f"/f/{name}": data for name, data in files.items()}


@pytest.mark.parametrize("as_json", [True, False])
def test_pypi_takes_the_newest_final_release_and_runs_none_of_it(build, serve, tmp_path, as_json):
    url = serve(index_pages(tmp_path, as_json))
    names = [
        "pypi:My.Pkg",
        "pypi:my-pkg==0.9.0",
        "pypi:my-pkg==0.5",
        "pypi:my-pkg==0.1",
        "pypi:my-pkg==7",
        "pypi:other",
    ]
    result = build(*names, PIP_NO_INDEX="", PIP_INDEX_URL=url + "/simple")
    for name, file in zip(names, ["v0.10.py", "v0.9.py", "only_wheel.py"], strict=False):
        assert f"{name}: skipped {file}" in result.stderr
    assert (result.sources[0]["repo_name"], result.sources[0]["repo_link"]) == ("my-pkg", url + "/f/my_pkg-0.10.tar.gz")
    assert [source["error"] for source in result.sources[3:]] == [
        "my_pkg-0.1.tar.gz does not have the SHA-256 that the index states",
        "no version 7 (the newest is 0.10)",
        f"no such package at {url}/simple",
    ]
    assert not (tmp_path / "ran").exists()
    assert [path.read_text() for path in (tmp_path / "run/.sources").rglob("README.md")] == ["Use it"]


def test_pypi_follows_pips_configuration(build, serve, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    request += " -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)

    pages, seen = index_pages(tmp_path, as_json=True), []
    listing, archive = pages["/simple/my-pkg/"], pages["/f/my_pkg-0.10.tar.gz"]
    login = "Basic " + base64.b64encode(b"me:secret").decode()

    def flaky_storage(request):
        seen.append(request.headers["Authorization"])
        return (200, {"Content-Length": len(archive)}, archive[: 50 if len(seen) == 1 else None])

    storage = serve({"/blob": flaky_storage})
    pages["/simple/my-pkg/"] = lambda r: listing(r) if r.headers["Authorization"] == login else (401, {}, b"")
    pages["/f/my_pkg-0.10.tar.gz"] = lambda request: (302, {"Location": storage + "/blob"}, b"")
    private = serve(pages, tls).replace("://", "://me:secret@")
    indexes = f"[global]\r\nindex_url = {serve({})}\r\nextra-index-url =\r\n    {private}/simple/\r\n"
    configuration = tmp_path / "pip.conf"
    settings = {"PIP_CONFIG_FILE": str(configuration), "PIP_NO_INDEX": ""}

    configuration.write_text(indexes)
    refused = build("pypi:my-pkg", **settings)
    assert refused.returncode == 2
    assert "certificate" in refused.stderr
    for number, trust in enumerate([f"cert = {certificate}", "trusted-host = 127.0.0.1"]):
        configuration.write_text(indexes + trust)
        result = build("pypi:my-pkg", run_dir=f"run{number}", **settings)
        assert result.sources[0]["sha"] == hashlib.sha256(archive).hexdigest()
        assert "secret" not in result.stdout + result.stderr + refused.stderr
    assert seen == [None] * 3, "the cut-off download is tried again, and the login stays with the index"


def test_find_links_urls_and_lists(build, serve, tmp_path):
    (tmp_path / "lists/wheels").mkdir(parents=True)
    (tmp_path / "lists/wheels/local-1.0-py3-none-any.whl").write_bytes(zip_bytes({"a.py": MARK}))
    (tmp_path / "lists/beside.py").write_text(MARK)
    url = serve({"/a.zip": zip_bytes({"a.py": MARK}), "/huge.zip": lambda r: (200, {"Content-Length": 3 << 30}, b"")})
    (tmp_path / "lists/inner.json").write_text(json.dumps(["pypi:local", f"{url}/a.zip", f"{url}/huge.zip"]))
    (tmp_path / "lists/all.txt").write_text("\ufeff# Mine\r\nbeside.py \r\n\r\ninner.json\r\n")
    result = build("lists/all.txt", PIP_FIND_LINKS=str(tmp_path / "lists/wheels"))
    assert [(s["repo_name"], s["skipped_files"]) for s in result.sources[:3]] == [("beside", 1), ("local", 1), ("a", 1)]
    assert result.sources[3]["error"] == "the download is larger than the limit of 2 GiB"


def test_a_login_stays_on_its_scheme_host_and_port():
    # Imported here, so that a machine without these packages can collect the other tests.
    import httpx2

    from kettlecorn.download.connection import resolve_url

    page = httpx2.URL("https://me:s%40cret@example.org/simple/a/")
    assert str(resolve_url(page, "../../f/a.zip")) == "https://me:s%40cret@example.org/f/a.zip"
    assert str(resolve_url(page, "https://example.org/a.zip")) == "https://me:s%40cret@example.org/a.zip"
    for other in ("https://example.net/a.zip", "http://example.org/a.zip", "https://example.org:8443/a.zip"):
        assert str(resolve_url(page, other)) == other


def test_pypi_with_unusual_indexes(build, serve, tmp_path):
    archive, asked = tar_bytes({"a.py": MARK}), []
    (tmp_path / "local-1.tar.gz").write_bytes(archive)
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login me password secret\n")

    def busy_once(request):
        asked.append(request.headers["Authorization"])
        return (503, {"Retry-After": 0}, b"") if len(asked) == 1 else (200, {"Content-Encoding": "gzip"}, archive)

    url = serve(
        {
            "/old/": b'<a href="/feed@view/Old-1.0-2.tar.gz">',
            "/feed@view/Old-1.0-2.tar.gz": busy_once,
            "/local/": f'<a href="{(tmp_path / "local-1.tar.gz").as_uri()}">'.encode(),
            "/gone/": b'<a data-yanked="why" href="gone-1.zip">',
            "/private/": lambda request: (401, {}, b""),
            "/huge/": lambda request: (200, {"Content-Length": 65 << 20}, b""),
            "/odd/": lambda request: (200, {"Content-Type": "application/json"}, b"[]"),
        }
    )
    causes = {
        "local": "unsupported protocol",
        "gone": "every release has been yanked",
        "private": "answered HTTP 401",
        "huge": "larger than the limit of 64 MiB",
        "odd": "is not a package index's page",
        "old==1.x": "expected pypi:name or pypi:name==version",
    }
    names = [f"pypi:{name}" for name in ("old==1.0.post2", *causes)]
    old, *refused = build(*names, PIP_NO_INDEX="", PIP_INDEX_URL=url, NETRC=str(tmp_path / "netrc")).sources
    assert old["sha"] == hashlib.sha256(archive).hexdigest()
    assert asked == ["Basic " + base64.b64encode(b"me:secret").decode()] * 2
    for source, cause in zip(refused, causes.values(), strict=True):
        assert cause in source["error"]
