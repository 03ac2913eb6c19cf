"""The MCP server behind the shim: with the official client, and with clients that misbehave."""

import json
import sys

from orchestrata.config.tools import AGENT_TOOLS
from orchestrata.kernel.tools.protocol import MAX_REQUEST_BYTES

OFFICIAL_CLIENT = """
import asyncio, json, os
from mcp import Client, StdioServerParameters

async def main():
    async with Client(StdioServerParameters(command=os.environ["ORCHESTRATA_MCP"])) as client:
        tools = (await client.list_tools()).tools
        await client.call_tool("memory_upsert", {"key": "k", "value": "h\\u00e9ron", "tags": []})
        found = await client.call_tool("memory_search", {"query": "heron"})
        bad = await client.call_tool("memory_get", {})
    required = {tool.name: tool.input_schema["required"] for tool in tools if tool.description}
    print(json.dumps([required, json.loads(found.content[0].text), found.is_error, bad.is_error]))

asyncio.run(main())
"""


def call(number, name, arguments, **more):
    params = {"name": name, "arguments": arguments}
    return json.dumps({"method": "tools/call", "params": params, "id": number, **more})


def replies(user, *lines, **settings):
    """By id, from an agent that sends the lines on one connection."""
    user.commit({"requests": "\n".join(lines)})
    user.agent('"$ORCHESTRATA_MCP" < requests > replies', **settings)
    found = map(json.loads, user.file_in(user.intent(), "replies").splitlines())
    return {reply["id"]: reply.get("result") or reply["error"] for reply in found}


def problem(result):
    assert result["isError"]
    return result["content"][0]["text"]


def test_the_official_client_lists_and_calls_the_tools(user):
    user.configure(sandbox={"read": [sys.prefix]})
    user.commit({"client.py": OFFICIAL_CLIENT})
    user.agent(f"{sys.executable} client.py > seen")
    required, found, *errors = json.loads(user.file_in(user.intent(), "seen"))
    assert list(required) == list(AGENT_TOOLS)
    known = {
        "memory_search": ["query"],
        "memory_get": ["key"],
        "memory_upsert": ["key", "value"],
        "why_changed": ["path"],
        "ask_human": ["question"],
        "delegate": ["agent", "task"],
    }
    assert known.items() <= required.items()
    assert ([entry["value"] for entry in found], errors) == (["héron"], [False, True])


def test_a_bad_call_gets_a_tool_error_and_the_next_one_works(user):
    huge = {"key": "k", "value": "x" * 3 * MAX_REQUEST_BYTES}
    got = replies(
        user,
        call(1, "no_such_tool", {}),
        call(2, "memory_get", {"key": 7}),
        call(3, "memory_get", "text"),
        call(4, "memory_upsert", huge),
        '{"id": "five", ' + call(5, "memory_upsert", huge)[1:].replace('"id": 5', '"more": 5'),
        call(6, "memory_upsert", {"key": "k", "value": "x" * 40_000}),
        call(7, "memory_search", {"query": "\ud800"}),
        call(8, "memory_upsert", {"key": "k", "value": "v", "scope": "user"}),
        call(9, "ask_human", {"question": " "}),
        "not JSON",
        '{"id": 10, "method": "resources/list"}',
        call(11, "memory_search", {"query": '" OR * NEAR('}),
    )
    assert f"There are: {', '.join(AGENT_TOOLS)}." in problem(got[1])
    assert "Expected `str`" in problem(got[2])
    assert "Expected `object`" in problem(got[3])
    assert "larger than 256 KiB" in problem(got[4])
    assert "larger than 256 KiB" in problem(got["five"])
    assert "longer than 32,000 characters" in problem(got[6])
    assert "cannot be read" in problem(got[7])
    assert "scope" in problem(got[8])
    assert "empty" in problem(got[9])
    assert (got[None]["code"], got[10]["code"]) == (-32700, -32601)
    assert got[11] == {"content": [{"type": "text", "text": "[]"}], "isError": False}


def test_a_tool_that_is_not_on_the_agents_list_is_neither_offered_nor_served(user):
    got = replies(
        user,
        '{"id": 1, "method": "tools/list"}',
        call(2, "memory_upsert", {"key": "k", "value": "v"}),
        tools=["shell", "edit", "memory_get"],
    )
    assert [tool["name"] for tool in got[1]["tools"]] == ["memory_get"]
    assert "memory_upsert" in problem(got[2])
    assert "k" not in [entry["key"] for entry in user.json("memory", "list")]
