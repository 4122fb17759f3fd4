"""The client, through `generate` with one turn, against a scripted server."""

import email.utils
import json
import socket
import subprocess
import threading
import time

import pytest

from llm.llm_server import DROP, LlmServer, Response, chat, error
from llm.samples import TASK, answer, fenced, kernel_file, trajectory, write_tasks

KEY = "sk-test/0123456789abcdef"
CODE = answer(2)
GOOD = chat(fenced(CODE))
NO_KEYS = {"OPENAI_API_KEY": "", "ANTHROPIC_API_KEY": ""}


@pytest.fixture
def run(tmp_path):
    return tmp_path / "run"


@pytest.fixture
def arguments(tmp_path, run):
    return ["generate", "--tasks", write_tasks(tmp_path / "tasks", 2), "--run-dir", run, "--model", "m", "--json"]


@pytest.fixture
def generate(kettlecorn, arguments):
    def call(script, *flags, env=None, status=0):
        with LlmServer(script) as server:
            result = kettlecorn(*arguments, "--base-url", server.url, *flags, env=NO_KEYS | (env or {}))
        assert result.returncode == status, result.stderr
        result.requests = server.requests
        result.summary = json.loads(result.stdout or "{}")
        return result

    return call


def assert_key_is_nowhere(result, run):
    assert KEY not in result.stdout + result.stderr
    assert not [path for path in run.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()]


def test_samples_are_written_counted_and_not_paid_for_twice(generate, run):
    first = generate([GOOD], "-k", 3)
    assert [kernel_file(run, 1, sample).read_text() for sample in range(3)] == [CODE] * 3
    assert first.summary["requests"] == {
        "replies": 3,
        "reused": 0,
        "retries": 0,
        "input_tokens": 300,
        "output_tokens": 60,
    }
    request = first.requests[0]
    assert request.path == "/v1/chat/completions" and "authorization" not in request.headers
    assert set(request.body) == {"model", "messages", "max_tokens", "max_completion_tokens"}
    kernel_file(run, 1, 0).write_text("edited")
    kernel_file(run, 1, 1).unlink()
    assert len(generate([GOOD], "-k", 4).requests) == 1
    assert [kernel_file(run, 1, sample).read_text() for sample in range(2)] == ["edited", CODE]


def test_samples_that_are_all_the_same_are_pointed_out(kettlecorn, arguments):
    with LlmServer([GOOD, GOOD, chat(CODE)]) as server:
        for samples, expected in [(1, False), (2, True), (3, False)]:
            result = kettlecorn(*arguments[:-1], "--base-url", server.url, "-k", samples, env=NO_KEYS)
            assert ("may not be sampling" in result.stdout) == expected


def test_a_killed_run_keeps_each_reply_that_arrived(kettlecorn, arguments, generate):
    third_asked, killed = threading.Event(), threading.Event()

    def script(request):
        if request.number < 2:
            return GOOD
        third_asked.set()
        killed.wait()
        return DROP

    with LlmServer(script) as server:
        command = [*kettlecorn.prefix, *arguments, "--base-url", server.url, "-k", "3", "--concurrency", "1"]
        with subprocess.Popen(command, env=kettlecorn.environment | NO_KEYS) as process:
            assert third_asked.wait(120)
            process.kill()
        killed.set()
    assert len(generate([GOOD], "-k", 3).requests) == 1


def test_requests_go_at_once_up_to_the_limit(generate):
    together, inside, most = threading.Barrier(3, timeout=60), [], []

    def script(request):
        inside.append(request)
        together.wait()
        most.append(len(inside))
        together.wait()
        inside.remove(request)
        return GOOD

    generate(script, "-k", 6, "--concurrency", 3)
    assert max(most) == 3


def test_passing_faults_are_retried(generate, run):
    faults = [DROP, Response(GOOD.body, missing_bytes=9), Response({"choices": []})]
    faults += [error(status, Retry_After="0.01") for status in (408, 409, 429, 500, 529)]
    assert generate([*faults, GOOD], "--retries", 8).summary["requests"]["retries"] == 8
    assert kernel_file(run, 1).read_text() == CODE


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_obeyed(generate, as_date):
    def script(request):
        wait = email.utils.formatdate(time.time() + 3, usegmt=True) if as_date else "1"
        return GOOD if request.number else error(429, Retry_After=wait)

    first, second = generate(script).requests
    assert second.time - first.time >= 0.99


def test_a_delay_that_is_only_in_the_body_is_obeyed(generate):
    details = [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "1s"}]
    gemini = Response([{"error": {"code": 429, "message": "Please retry in 1.1s.", "details": details}}], 429)
    first, second = generate([gemini, GOOD]).requests
    assert second.time - first.time >= 1.09


def test_a_rate_limit_uses_no_retries_while_others_are_answered(generate):
    answered, seeds, refusals, others = threading.Semaphore(0), {}, [], []

    def script(request):
        is_unlucky = seeds.setdefault("unlucky", request.body["seed"]) == request.body["seed"]
        if is_unlucky and len(refusals) < 3:
            refusals.append(request)
            answered.release()
            while len(others) <= len(refusals):  # its next request shows that the client has the other's reply
                time.sleep(0.01)
            return error(429, Retry_After="0.01")
        if not is_unlucky:
            others.append(request)
            assert len(others) > 3 or answered.acquire(timeout=60)
        return GOOD

    result = generate(script, "-k", 5, "--concurrency", 2, "--retries", 1, "--seed", 1)
    assert result.summary["outcomes"] == {"answered": 5} and result.summary["requests"]["retries"] == 3


@pytest.mark.parametrize(
    "refusal",
    [
        error(413, "Request too large for model `m` on tokens per minute (TPM): Limit 8000, Requested 9400"),
        error(429, "Request too large for m on tokens per min (TPM): Limit 8000, Requested 9400.", Retry_After="9"),
        Response(b"<html>413 Request Entity Too Large</html>", 413),
    ],
)
def test_a_request_too_large_for_the_account_is_not_scored(generate, run, refusal):
    result = generate([refusal, GOOD], "-k", 2, "--concurrency", 1, status=2)
    assert result.summary["outcomes"] == {"answered": 1, "failed": 1} and "lower --max-tokens" in result.stderr
    assert len(result.requests) == 2 and len(list(run.glob("trajectories/*"))) == 1


def test_the_limit_is_lowered_once_to_the_models_cap(generate):
    def script(request):
        limit = request.body["max_completion_tokens"]
        words = f"max_completion_tokens is too large: {limit}.This model supports at most 4096 completion tokens."
        return Response({"object": "error", "message": words, "code": 400}, 400) if limit > 4096 else GOOD

    result = generate(script, "-k", 2, "--concurrency", 1)
    assert [request.body["max_tokens"] for request in result.requests] == [8192, 4096, 4096]
    assert "lowered to 4096" in result.stderr


def test_a_sample_that_the_server_fails_on_is_left_for_the_next_run(generate, run):
    result = generate([error(500, "boom"), GOOD], "-k", 2, "--concurrency", 1, "--retries", 0, status=2)
    assert "boom" in result.stderr and result.summary["outcomes"] == {"answered": 1, "failed": 1}
    assert len(list(run.glob("trajectories/*"))) == 1
    assert len(generate([GOOD], "-k", 2).requests) == 1


def test_replies_without_code_are_recorded_as_what_they_are(generate, run):
    replies = {
        "cut_off": Response(json.dumps(chat(CODE + "@@", "length").body).encode().replace(b"@@", b"\xe2\x82")),
        "empty": chat(None),
        "refused": chat(None, refusal="no"),
        "no_code": chat("I would rather not."),
        "too_long": error(400, "This model's maximum context length is 8 tokens"),
    }
    generate(list(replies.values()), "-k", 5, "--concurrency", 1)
    assert [trajectory(run, 1, sample)["outcome"] for sample in range(5)] == list(replies)
    assert not list(run.glob("*.py"))
    # The prompt that did not fit cost nothing, so it is tried again.
    assert len(generate([replies["too_long"]], "-k", 5).requests) == 1
    assert len(generate([GOOD], "-k", 4, "--max-tokens", 9000).requests) == 1
    assert kernel_file(run, 1).read_text() == CODE


def test_a_reply_that_the_provider_ended_is_not_the_models_answer(generate, run):
    generate([chat(CODE[:200], "insufficient_system_resource"), chat(CODE[:200], "content_filter: RECITATION")])
    assert trajectory(run, 1)["outcome"] == "refused"


@pytest.mark.parametrize(("room", "outcome"), [(3000, "answered"), (0, "too_long")])
def test_the_limit_is_lowered_to_what_the_context_holds(generate, run, room, outcome):
    def script(request):
        limit = request.body["max_tokens"]
        words = f"maximum context length is 4000 tokens, and you requested {limit} in the completion"
        return error(400, words) if limit > room else GOOD

    last = generate(script, status=0 if room else 2).requests[-1].body
    assert trajectory(run, 1)["outcome"] == outcome
    if room:
        assert 2600 < last["max_tokens"] == last["max_completion_tokens"] and not generate(script).requests


def test_reasoning_is_kept_apart_however_it_arrives(generate, run):
    replies = [
        chat(CODE, reasoning="why"),
        chat(CODE, reasoning_content="why"),
        chat(f"<think>\nwhy\n</think>\n\n{CODE}"),
        chat([{"type": "thinking", "thinking": [{"text": "why"}]}, {"type": "text", "text": CODE}]),
    ]
    generate(replies, "-k", 4)
    for sample in range(4):
        [turn] = trajectory(run, 1, sample)["turns"]
        assert (turn["reasoning"], turn["reply"]) == ("why", CODE)


def test_anthropics_messages(generate, run):
    blocks = [{"type": "thinking", "thinking": "why"}, {"type": "text", "text": CODE}]
    usage = {"input_tokens": 5, "cache_read_input_tokens": 2, "output_tokens": 3}
    script = [Response({"content": blocks, "stop_reason": why, "usage": usage}) for why in ("end_turn", "max_tokens")]
    flags = ["--api", "anthropic", "--system", "Be brief.", "-k", 2, "--concurrency", 1, "--seed", 1]
    result = generate(script, *flags, env={"ANTHROPIC_API_KEY": KEY, "OPENAI_API_KEY": "another"})
    request = result.requests[0]
    assert (request.path, request.headers["x-api-key"]) == ("/v1/messages", KEY)
    assert "anthropic-version" in request.headers and "authorization" not in request.headers
    assert set(request.body) == {"model", "max_tokens", "system", "messages"}
    assert [trajectory(run, 1, sample)["outcome"] for sample in range(2)] == ["answered", "cut_off"]
    assert trajectory(run, 1)["turns"][0]["reasoning"] == "why" and result.summary["requests"]["input_tokens"] == 14


@pytest.mark.parametrize("refused", ["max_tokens", "max_completion_tokens"])
def test_a_limit_that_the_server_refuses_is_left_out(generate, refused):
    def script(request):
        return error(400, f"Unsupported parameter: '{refused}'") if refused in request.body else GOOD

    flags = ["--max-tokens", 77, "--temperature", 0.5, "--extra-body", '{"top_k": 4}', "--seed", 1]
    _, *rest = generate(script, "-k", 2, "--concurrency", 1, *flags).requests
    assert [[value for name, value in r.body.items() if name.startswith("max_")] for r in rest] == [[77], [77]]
    assert (rest[0].body["temperature"], rest[0].body["top_k"]) == (0.5, 4)
    assert rest[0].body["seed"] != rest[1].body["seed"]


def test_the_budget_holds_over_runs(generate, run):
    result = generate([GOOD], "-k", 9, "--budget", 300, status=2)
    assert len(result.requests) == len(list(run.glob("*.py"))) == 3 and "budget" in result.stderr
    assert not generate([GOOD], "-k", 9, "--budget", 300, status=2).requests
    assert len(generate([GOOD], "-k", 9, "--budget", 2000).requests) == 6


@pytest.mark.parametrize(
    ("response", "words"),
    [
        (error(401, f"Incorrect key: {KEY}"), "refused the key in OPENAI_API_KEY"),
        (error(403, f"{KEY} may not"), "[key] may not"),
        (error(404, "no such model"), "no such model"),
        (error(400, "temperature is not supported"), "temperature is not supported"),
        (error(400, "max_tokens is too large"), "too large"),
        (Response({"error": {"code": "insufficient_quota"}}, 429), "insufficient_quota"),
        (error(429, Retry_After="90000"), "asks for a pause"),
        (error(429, "Rate limit reached on tokens per day (TPD). Please try again in 2h3m4.5s."), "asks for a pause"),
        (error(429, "Quota exceeded for metric: requests, limit: 0, model: m. Please retry in 45s."), "limit: 0"),
        (Response(b"<html>Welcome</html>"), "check --base-url"),
    ],
)
def test_a_hopeless_answer_stops_the_run_at_once(generate, run, response, words):
    result = generate([response], "-k", 50, "--concurrency", 2, env={"OPENAI_API_KEY": KEY}, status=2)
    assert len(result.requests) <= 2 and words in result.stderr and len(result.stderr.splitlines()) == 1
    assert_key_is_nowhere(result, run)


def test_an_unreachable_server_stops_the_run(kettlecorn, arguments):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        url = f"127.0.0.1:{unheard.getsockname()[1]}"
        result = kettlecorn(*arguments, "--base-url", f"http://me:secret@{url}", "--retries", 1000, env=NO_KEYS)
    assert result.returncode == 2 and f"cannot reach http://{url}/v1/chat/completions" in result.stderr
    assert "secret" not in result.stderr


def test_a_key_that_is_echoed_is_not_stored(generate, run):
    result = generate([chat(f"# {KEY}\n{CODE}")], "--api-key-env", "MINE", env={"MINE": KEY + "\r\n"})
    assert result.requests[0].headers["authorization"] == f"Bearer {KEY}"
    assert_key_is_nowhere(result, run)


@pytest.mark.parametrize("status", [302, 404, 500])
def test_a_key_in_the_address_is_not_shown(kettlecorn, arguments, run, status):
    def script(request):
        return error(status, f"Cannot POST {request.path} as me:hunter2", Location=request.path)

    with LlmServer(script) as server:
        url = server.url.replace("//", "//me:hunter2@") + f"?key={KEY}"
        result = kettlecorn(*arguments, "--base-url", url, "--retries", 0, env=NO_KEYS)
    assert server.requests[0].path.endswith(KEY) and "hunter2" not in result.stderr
    assert status == 500 or "?key=[key]" in result.stderr
    assert_key_is_nowhere(result, run)


@pytest.mark.parametrize("key", ["placeholder", "12345678"])
def test_a_stand_in_for_a_key_does_not_spoil_a_reply(generate, run, key):
    code = f"placeholder = 0.12345678\n{CODE}"
    generate([chat(code)], env={"OPENAI_API_KEY": key})
    assert kernel_file(run, 1).read_text() == code


def test_a_redirect_is_followed_only_on_the_same_server(generate):
    with LlmServer([GOOD]) as other:
        result = generate([error(307, Location=other.url)], env={"OPENAI_API_KEY": KEY}, status=2)
    assert not other.requests and other.url in result.stderr
    assert generate([error(308, Location="/moved"), GOOD]).requests[1].path == "/moved"


def test_a_folder_never_mixes_runs(generate, run):
    generate([error(404)], "--temperature", 1, status=2)
    generate([GOOD])
    for flags in (["--top-p", 1], ["--allow-lower-precision"], ["--mode", "train"]):
        assert f"another {flags[0]} " in generate([GOOD], *flags, status=2).stderr
    kernel_file(run, 1, 1).write_text("another tool's")
    assert "has no trajectory" in generate([GOOD], "-k", 2, status=2).stderr


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--extra-body", "[1]"], "JSON object"),
        (["--extra-body", '{"n": 2}'], '"n"'),
        (["--api-key-env", "NOT_SET_AT_ALL"], "--api-key-env"),
        (["--temperature", "1x"], "not a number"),
        (["--problems", "7"], "no task"),
    ],
)
def test_bad_flags_are_named(generate, flags, words):
    result = generate([GOOD], *flags, status=2)
    assert words in result.stderr and not result.requests


SCRIPT = '''raise SystemExit("this file is never run")
OTHER = "{}"
PROMPT_TEMPLATE = """
<|begin_of_text|>Convert \\"\\"\\"this\\"\\"\\" {{module}}:\\t
{}
"""
'''
RAW = f'\n<|begin_of_text|>Convert """this""" {{module}}:\t\n{TASK.format(2)}\n'
COMPLETION = Response({"choices": [{"text": CODE, "finish_reason": "stop"}]})


@pytest.fixture
def script_file(tmp_path):
    (tmp_path / "kernelllm.py").write_bytes(b"\xef\xbb\xbf" + SCRIPT.replace("\n", "\r\n").encode())
    return tmp_path / "kernelllm.py"


def test_a_python_files_template_is_sent_raw_and_whole(kettlecorn, arguments, generate, run, script_file):
    assert kettlecorn(*arguments[:3], "--template", script_file, "--dry-run").stdout == RAW
    result = generate([COMPLETION], "--template", script_file)
    [request] = result.requests
    assert request.path == "/v1/completions"
    assert request.body == {"model": "m", "max_tokens": 8192, "prompt": RAW, "add_special_tokens": False}
    assert kernel_file(run, 1).read_text() == CODE and result.summary["requests"]["output_tokens"] > 0
    assert trajectory(run, 1)["api"] == "completions"


@pytest.mark.parametrize("flags", [[], ["--drop-start-token"]])
def test_a_server_that_adds_its_own_start_token_gets_no_other(generate, script_file, flags):
    def script(request):
        return error(422, "unexpected: add_special_tokens") if "add_special_tokens" in request.body else COMPLETION

    requests = generate(script, "--template", script_file, *flags).requests
    assert len(requests) == 2 - len(flags) and requests[-1].body["prompt"] == RAW.partition("|>")[2]


@pytest.mark.parametrize(("server", "added"), [("llama.cpp", 0), ("llama.cpp", 1), ("SGLang", 1)])
def test_a_server_is_asked_again_if_it_doubled_the_start_token(generate, run, script_file, server, added):
    token = "<|begin_of_text|>"

    def script(request):
        starts = added + request.body["prompt"].count(token)
        choice = {"text": f"{CODE}# {starts} start\n", "finish_reason": "stop"}
        count = starts + len(request.body["prompt"].replace(token, ""))
        if server == "SGLang":
            return Response({"choices": [choice | {"matched_stop": None}], "usage": {"prompt_tokens": count}})
        return Response({"choices": [choice], "usage": {"prompt_tokens": count}, "timings": {"prompt_n": count}})

    prompts = [request.body["prompt"] for request in generate(script, "--template", script_file).requests]
    assert prompts == [RAW, token, RAW.partition(token)[2]][: 2 + added]
    assert kernel_file(run, 1).read_text().endswith("# 1 start\n")


def test_a_text_template_and_the_dry_run(kettlecorn, arguments, generate, tmp_path):
    template = tmp_path / "mine.txt"
    template.write_bytes(b"\xef\xbb\xbfUse {} and {x}\r\n{task}")
    for flags in (["--template", template], []):
        printed = kettlecorn(*arguments[:3], *flags, "--dry-run").stdout
        assert (printed == "Use {} and {x}\n" + TASK.format(2)) == bool(flags)
    assert generate([GOOD]).requests[0].body["messages"] == [{"role": "user", "content": printed}]
    template.write_text("No place")
    assert "{task}" in generate([GOOD], "--template", template, status=2).stderr
