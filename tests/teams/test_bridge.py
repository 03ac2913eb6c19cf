"""`orchestrata mcp`, as the official client meets it."""

import asyncio
import json

from mcp import Client, StdioServerParameters

from support.team import OBEY, hire, says
from support.user import CLI

TOOLS = {"submit_goal", "get_roadmap", "follow", "get_outputs", "list_tasks", "cancel"}


def test_a_client_submits_a_goal_follows_it_and_gets_the_outputs_but_approves_nothing(user):
    work = f"touch new; echo Made it; {says({'evidence': ['file:new']})}"
    hire(user, coder=OBEY, planner=says({"steps": [{"id": "make", "task": work}]}))
    user.configure(checks=["test -e new"])
    server = StdioServerParameters(command=str(CLI), args=["mcp"], env=user.env, cwd=user.repo)

    async def converse():
        async with Client(server) as client:

            async def call(name, failing=False, **arguments):
                result = await client.call_tool(name, arguments)
                assert result.is_error == failing, result
                return result.content[0].text if failing else json.loads(result.content[0].text)

            assert {tool.name for tool in (await client.list_tools()).tools} == TOOLS
            assert "unknown field" in await call("submit_goal", True, goal="A", checks=["true"])
            task = (await call("submit_goal", goal="Add a file\n\nAnd this too."))["id"]
            drafted = await call("follow", task=task)
            assert f"orchestrata approve {task}" in drafted["for_the_user_to_run"]
            assert (await call("get_roadmap", task=task))["roadmap"]["steps"][0]["id"] == "make"
            assert "no tool `approve`" in await call("approve", True, task=task)
            assert "And this too." in user.run("roadmap", "show").stdout

            user.run("approve", "--detach")
            ended = await call("follow", task=task, start=drafted["next"])
            assert (ended["happened"][0], ended["happened"][-1]) == ("queued", "resolved")
            assert [each["id"] for each in await call("list_tasks")] == [task]
            assert "Cannot cancel" in await call("cancel", True, task=task)
            return await call("get_outputs", task=task)

    outputs = asyncio.run(converse())
    assert (outputs["verified"], outputs["output"]["summary"]) == (True, "Made it")
    assert outputs["checks"] == [{"command": "test -e new", "passed": True}]
    found = {each["ref"]: bool(each["found"]) for each in outputs["output"]["evidence"]}
    assert found == {"check:test -e new": True, "file:new": True}
    assert not (user.repo / "new").exists()
