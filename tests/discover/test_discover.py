import http.server
import json
import os
import subprocess
import threading
import time

import pyarrow.parquet
import pytest

from discover.github_server import CLOCK_SKEW, GitHub, repository

TOKEN = "ghp_notARealToken"
# Both the whole and the repositories with ten stars are past the cap.
MANY = [repository(n, 10 if n % 2 else 5 + 90_000 // n) for n in range(1, 2600)] + [repository(2600, 9)]


@pytest.fixture
def github():
    with GitHub() as server:
        yield server
        server.shutdown()


@pytest.fixture
def environment(github):
    direct = {name: "" for name in os.environ if name.lower().endswith("_proxy")}
    return direct | {"GITHUB_API_URL": github.url, "GITHUB_TOKEN": TOKEN, "GH_TOKEN": ""}


@pytest.fixture
def discover(kettlecorn, environment, tmp_path):
    def run(*flags, output="repos.json", **env):
        result = kettlecorn("discover", "-o", output, *flags, cwd=tmp_path, env=environment | env, timeout=60)
        assert TOKEN not in result.stdout + result.stderr
        if result.returncode == 0:
            result.records = json.loads((tmp_path / output).read_text())
            result.names = [record["repo_name"] for record in result.records]
        return result

    return run


def ranked(repositories, min_stars=10):
    order = sorted(repositories, key=lambda r: (-r["stargazers_count"], r["full_name"]))
    return [r["full_name"] for r in order if r["stargazers_count"] >= min_stars]


def test_every_match_is_found_past_the_cap(github, discover, tmp_path):
    github.repositories = MANY
    result = discover("--query", 'c++ "a&b=c" é')
    assert (result.names, result.stderr) == (ranked(MANY), "")
    assert all(request["q"].startswith('c++ "a&b=c" é stars:') for request in github.requests)
    assert {request["token"] for request in github.requests} == {f"Bearer {TOKEN}"}
    assert len(github.requests) < 2 * len(MANY) / 100
    assert os.listdir(tmp_path) == ["repos.json"]
    assert discover("--min-stars", 0).names == ranked(MANY, 0)


def test_a_limit_takes_those_with_the_most_stars(github, discover):
    github.repositories = [repository(n, n) for n in range(1, 2500)]
    assert discover("--limit", 1200).names == ranked(github.repositories)[:1200]
    github.requests.clear()
    result = discover("--limit", 3, GITHUB_TOKEN="")
    assert result.names == ranked(github.repositories)[:3]
    assert [request["token"] for request in github.requests] == [None]


@pytest.mark.parametrize("fault", ["timeouts", "shifting ties"])
def test_a_range_that_was_not_given_whole_is_cut(github, discover, fault):
    github.repositories = [repository(n, 10 + n % 4) for n in range(1, 330)]

    def answer(request):
        if fault == "shifting ties":
            return github.search(request, tie=lambda r: r["id"] * (-1) ** int(request["page"]))
        body = github.search(request)[2]
        cut_short = {"total_count": 7, "incomplete_results": True, "items": body["items"][:7]}
        return 200, {}, cut_short if body["total_count"] > 200 else body

    github.answer = answer
    result = discover()
    assert (result.names, result.stderr) == (ranked(github.repositories), "")


def test_what_cannot_be_had_is_said(github, discover):
    github.repositories = [repository(n, 10, created=1_600_000_000) for n in range(1, 1050)]
    result = discover()
    assert len(result.names) == 1000
    assert "left out matches" in result.stderr
    assert "created:2020-09-13T12:26:40Z..2020-09-13T12:26:40Z" in result.stderr

    github.answer = lambda request: github.search(request | {"q": ""})
    assert "ignored the range" in discover(output="other.json").stderr

    github.repositories = [repository(n, 10 * n) for n in range(1, 20)]
    github.answer = lambda request: (200, {}, github.search(request)[2] | {"incomplete_results": True})
    result = discover()
    assert result.names == ranked(github.repositories)
    assert "left out matches" in result.stderr


def test_no_request_comes_before_its_time(github, discover):
    github.repositories = [repository(n, 10 + n) for n in range(1, 150)]
    earliest = []

    def answer(request):
        now = time.time()
        spent = {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": int(now) + CLOCK_SKEW + 1}
        script = [
            (int(now) + 1, (403, spent, {"message": "API rate limit exceeded"})),
            (now + 2, (429, {"Retry-After": 2}, {"message": "You have exceeded a secondary rate limit"})),
            (int(now) + 1, (200, spent, github.search(request)[2])),
            (now + 1, (502, {}, "Bad Gateway")),
            (now, github.search(request)),
        ]
        moment, reply = script[len(earliest)]
        earliest.append(moment)
        return reply

    github.answer = answer
    assert discover().names == ranked(github.repositories)
    assert [request["time"] >= at for request, at in zip(github.requests[1:], earliest, strict=False)] == [True] * 4


def test_a_killed_search_goes_on_where_it_stopped(github, discover, kettlecorn, environment, tmp_path):
    github.repositories = MANY
    limited = (403, {}, {"message": "You have exceeded a secondary rate limit"})
    github.answer = lambda request: github.search(request) if len(github.requests) <= 12 else limited
    (tmp_path / "repos.json").write_text("[]")
    command = [*kettlecorn.prefix, "discover", "-o", tmp_path / "repos.json"]
    with subprocess.Popen(command, env=kettlecorn.environment | environment, stderr=subprocess.PIPE) as process:
        try:
            assert b"waiting 1m" in process.stderr.readline()
            assert "in use by another search" in discover().stderr
        finally:
            process.kill()
    assert (tmp_path / "repos.json").read_text() == "[]"
    progress = tmp_path / "repos.json.progress"
    assert TOKEN not in progress.read_text()
    os.truncate(progress, progress.stat().st_size - 10)

    before = [(request["q"], request["page"]) for request in github.requests]
    github.answer, github.requests = github.search, []
    assert discover().names == ranked(MANY)
    after = [(request["q"], request["page"]) for request in github.requests]
    assert after[:2] == before[11:], "only the page that was cut short is read again"
    assert not set(after) & set(before[:11])


def test_refusals_name_their_cause_and_keep_the_token(github, discover, tmp_path):
    with GitHub() as elsewhere:
        invalid = {"message": "Validation Failed", "errors": [{"message": "The search is too long"}]}
        for reply, cause, requests in [
            ((401, {}, {"message": f"Bad credentials: {TOKEN}"}), "Bad credentials", 1),
            ((403, {}, {"message": "Forbidden"}), "403: Forbidden", 1),
            ((422, {}, invalid), "The search is too long", 1),
            ((302, {"Location": elsewhere.url + "/search/repositories?q=a"}, {}), "redirects are not followed", 1),
            ((200, {}, "<html>"), "did not answer as GitHub's API does", 1),
            ((429, {"Retry-After": 10**6}, {}), "asks for a wait of", 1),
            ((503, {"Retry-After": 0}, {}), "answered 503", 6),
        ]:
            github.answer, github.requests = lambda request, reply=reply: reply, []
            result = discover()
            assert (result.returncode, len(github.requests)) == (2, requests)
            assert cause in result.stderr.splitlines()[-1]
        elsewhere.shutdown()
    assert not elsewhere.requests
    assert not os.listdir(tmp_path)


def test_bad_input_is_refused_before_any_request(github, discover, tmp_path):
    (tmp_path / "file").touch()
    for result, cause in [
        (discover("--query", "torch Stars:>5"), "use --min-stars"),
        (discover(output="repos.txt"), "must name a .json file"),
        (discover(output="file/repos.json"), "cannot write"),
        (discover(GITHUB_TOKEN=f"{TOKEN}\r\nX: y"), "GITHUB_TOKEN has a character"),
        (discover(GITHUB_API_URL=github.url.removeprefix("http://")), "must start with https://"),
    ]:
        assert result.returncode == 2
        assert cause in result.stderr
    assert not github.requests


def test_build_reads_the_list(github, discover, kettlecorn, environment, tmp_path):
    github.repositories = [repository(1, 70, licence="Apache-2.0"), repository(2, 60, licence="NOASSERTION")]
    github.repositories.append(repository(3, 50, licence=None))
    assert [record["licenses"] for record in discover().records] == [["Apache-2.0"], [], []]

    folder = tmp_path / "hub/owner/repo1"
    folder.mkdir(parents=True)
    (folder / "model.py").write_text(
        "import torch\nclass Twice(torch.nn.Module):\n    def forward(self, x):\n        return x.sin() * 2\n"
    )
    settings = environment | {"GIT_CONFIG_GLOBAL": os.devnull, "PATH": os.environ["PATH"]}
    git = ["git", "-C", folder, "-c", "user.name=t", "-c", "user.email=t@example.org"]
    for words in ("init", "add .", "commit -m first", "update-server-info", "rev-parse HEAD"):
        sha = subprocess.run([*git, *words.split()], env=settings, check=True, capture_output=True, text=True).stdout

    # Each download is held until all three have begun.
    together, begun = threading.Barrier(3, timeout=30), set()

    class Hub(http.server.SimpleHTTPRequestHandler):
        def translate_path(self, path):
            if "/info/refs" in path and path not in begun:
                begun.add(path)
                together.wait()
            return str(folder / ".git" / path.partition("?")[0].removeprefix("/owner/repo1/"))

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, args=(0.02,), daemon=True).start()
        url = f"http://127.0.0.1:{hub.server_port}"
        result = kettlecorn(
            "build", "repos.json", "--run-dir", "run", cwd=tmp_path, env=settings | {"GITHUB_SERVER_URL": url}
        )
        hub.shutdown()
    assert result.returncode == 0, result.stderr
    [row] = pyarrow.parquet.read_table(tmp_path / "run/datasets/dataset.parquet").to_pylist()
    assert (row["repo_name"], row["stars"], row["licenses"]) == ("owner/repo1", 70, ["Apache-2.0"])
    assert (row["sha"], row["repo_link"]) == (sha.strip(), f"{url}/owner/repo1/tree/{sha.strip()}")
