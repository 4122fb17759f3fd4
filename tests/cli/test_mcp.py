"""`mcp`, with the protocol's own client, and with lines that no client would send."""

import asyncio
import json

import pytest

from llm.samples import TASK, answer, fenced, write_tasks

sdk = pytest.importorskip("mcp.client.stdio")
sessions = pytest.importorskip("mcp.client.session")


@pytest.fixture(scope="module")
def flags(tmp_path_factory):
    return ["mcp", "--tasks", str(write_tasks(tmp_path_factory.mktemp("tasks"), 2, 3)), "--device", "cpu"]


def test_the_official_client_lists_reads_and_judges_a_task(kettlecorn, flags):
    command, *arguments = kettlecorn.prefix
    server = sdk.StdioServerParameters(command=command, args=[*arguments, *flags], env=kettlecorn.environment)
    progress = []

    async def note(done, _total, _message):
        progress.append(done)

    async def use(client):
        await client.initialize()
        assert [tool.name for tool in (await client.list_tools()).tools] == ["list_tasks", "get_task", "judge"]
        listed = await client.call_tool("list_tasks", {"query": "TIMES", "offset": 1.0})
        assert listed.structuredContent == {"task_ids": ["level1/2_Times3"], "total": 2}
        task = await client.call_tool("get_task", {"task_id": "level1/2_Times3", "rules": "strict"})
        assert task.structuredContent["task"] == TASK.format(3) and "All arithmetic" in task.content[0].text

        slow = {"task_id": "level1/2_Times3", "code": fenced(answer(3) + "import time\ntime.sleep(2.5)\n")}
        right, wrong, in_torch = await asyncio.gather(
            client.call_tool("judge", slow, progress_callback=note),
            client.call_tool("judge", {"task": TASK.format(5), "code": answer(3) + "print('{')\n"}),
            client.call_tool(
                "judge", {"task": TASK.format(5), "code": TASK.format(5) + "ModelNew = Model\n", "rules": "none"}
            ),
        )
        assert [one.structuredContent["status"] for one in (right, wrong, in_torch)] == ["correct", "wrong", "correct"]
        assert not wrong.isError and json.loads(wrong.content[0].text)["printed"] == "{"

        for name, given, words in [
            ("judge", {"code": "", "task_id": "absent"}, "there is no task absent"),
            ("judge", {"code": ""}, "either `task_id` or `task`"),
            ("judge", {"task": ""}, "needs `code`"),
            ("get_task", {"task_id": "a", "rules": "lax"}, "`rules` does not fit"),
            ("list_tasks", {"limit": 0}, "`limit` does not fit"),
        ]:
            refused = await client.call_tool(name, given)
            assert refused.isError and words in refused.content[0].text

    async def connect():
        async with sdk.stdio_client(server) as streams, sessions.ClientSession(*streams) as client:
            await use(client)

    asyncio.run(connect())
    assert len(progress) > 1 and progress == sorted(set(progress))


def test_bad_lines_are_refused_and_a_cancelled_call_ends(kettlecorn, flags):
    endless = {"task": TASK.format(2), "code": "import time\ntime.sleep(3000)\n"}
    messages = [
        [],
        {"id": 1, "method": "resources/list"},
        {"id": 2, "method": "tools/call", "params": {"name": "other"}},
        {"id": 3, "method": "tools/call", "params": {"name": "judge", "arguments": endless}},
        {"method": "notifications/cancelled", "params": {"requestId": 3}},
        {"id": 4, "method": "ping", "params": {"cut": "\ud83d"}},
        {"id": 5, "result": {}},
        {"id": 6, "method": "initialize", "params": {"protocolVersion": "2025-03-26"}},
        {"id": "last", "method": "ping", "params": 5},
    ]
    lines = "".join(f"{line}\r\n" for line in ["{", "", *map(json.dumps, messages)])
    result = kettlecorn(*flags, "--timeout", 3000, input=lines)
    replies = [json.loads(line) for line in result.stdout.splitlines()]
    codes = [(reply["id"], reply.get("error", {}).get("code")) for reply in replies]
    assert codes == [(None, -32700), (None, -32600), (1, -32601), (2, -32602), (4, None), (6, None), ("last", None)]
    assert replies[-2]["result"]["protocolVersion"] == "2024-11-05"
    assert result.returncode == 0
