import json

import pytest
from msgspec.structs import replace

from orchestrata.domain.errors import OrchestrataError
from orchestrata.trackers.registry import tracker_for
from support.linear import MockLinear, record

CREATE = """mutation($on: String!, $body: String!) {
  commentCreate(input: {issueId: $on, body: $body}) { success comment { id body } } }"""
UPDATE = """mutation($id: String!, $input: CommentUpdateInput!) {
  commentUpdate(id: $id, input: $input) { success } }"""
MOVE = """mutation($id: String!, $to: String!) {
  moved: issueUpdate(id: $id, input: {stateId: $to}) { success issue { state { name } } } }"""


class Agent:
    """On ENG-1. ENG-2 is in its project, and ENG-3, which is tied to it in every way, is not."""

    pull_request = None

    def __init__(self, linear, tracker, issue):
        self.linear, self.tracker, self.issue, self.moves = linear, tracker, issue, []

    async def move(self, state):
        self.moves.append(state)
        return "It moves once the work has passed."

    async def ask(self, query, **variables):
        return await self.tracker.use_tool({"query": query, "variables": variables}, self)

    def writes(self):
        return [each for each in self.linear.requests if "mutation" in each["query"]]


@pytest.fixture
async def agent():
    with MockLinear() as linear:
        own, near = linear.issue(linear.add("Own")), linear.issue(linear.add("Near"))
        far = linear.issue(linear.add("Secret", project=linear.elsewhere))
        linear.add("Secret, in no project", project=None)
        linear.reply("ENG-3", "Secret", id="far-comment")
        own |= {"parent": far, "children": [near, far], "attachments": [record(url="link")]}
        own["relations"] = [record(type="related", issue=own, relatedIssue=far)]
        tracker = tracker_for(linear.settings, linear.env)
        yield Agent(linear, tracker, await tracker.find("ENG-1"))
        await tracker.close()


async def test_the_project_is_read_in_any_shape(agent):
    result = await agent.ask(
        """query($key: String!, $n: Int = 1, $unused: Int, $no: Boolean = false) {
          mine: issue(id: $key) { ...Own ... on Issue { state { name } url @include(if: $no) } }
          issues(filter: {identifier: {eq: "eng-2"}}, first: $n, last: $unused) {
            edges { node { title } } }
          workflowStates(filter: {name: {eq: "Done"}}) { nodes { type } }
          __type(name: "Mutation") { name }
        }
        fragment Own on Issue { title team { key } links { nodes { url } } }""",
        key="ENG-1",
    )
    mine = {"title": "Own", "team": {"key": "ENG"}, "state": {"name": "Todo"}}
    assert result == {
        "data": {
            "mine": mine | {"links": {"nodes": [{"url": "link"}]}},
            "issues": {"edges": [{"node": {"title": "Near"}}]},
            "workflowStates": {"nodes": [{"type": "completed"}]},
            "__type": {"name": "Mutation"},
        }
    }


async def test_what_lies_outside_is_withheld_unless_the_workflow_allows_it(agent):
    settings = agent.linear.settings
    wide = replace(settings, provider=settings.provider | {"tool_reads": "workspace"})
    wide = tracker_for(wide, agent.linear.env)
    for query in (
        '{ issue(id: "ENG-3") { title } }',
        '{ issue(id: "ENG-4") { title } }',
        '{ issue(id: "ENG-3") { title project: team { id } } }',
        '{ issue(id: "ENG-1") { parent { title } } }',
        '{ issue(id: "ENG-1") { children { edges { node { title } } } } }',
        '{ issue(id: "ENG-1") { relations { nodes { relatedIssue { title } } } } }',
        '{ issue(id: "ENG-1") { team { issues { nodes { title } } } } }',
        "{ issues(filter: {or: [{number: {eq: 3}}]}) { nodes { title } } }",
        '{ comment(id: "far-comment") { body } }',
        "{ comments { nodes { body } } }",
        "{ projects { nodes { name } } }",
        f'{{ project(id: "{agent.linear.elsewhere["id"]}") {{ name }} }}',
    ):
        assert "Secret" not in json.dumps(await agent.ask(query)), query
        assert "Secret" in json.dumps(await wide.use_tool({"query": query}, agent)), query
    with pytest.raises(OrchestrataError, match="may write only"):
        await wide.use_tool({"query": 'mutation { issueDelete(id: "ENG-1") { success } }'}, agent)
    await wide.close()


async def test_a_list_does_not_tell_whether_an_outside_issue_matches(agent):
    query = (
        '{ issue(id: "ENG-1") { children(filter: {title: {contains: "Sec"}}) { nodes { id } } } }'
    )
    assert await agent.ask(query) == {"data": {"issue": {"children": {"nodes": []}}}}


async def test_a_refusal_says_what_is_allowed_and_asks_linear_nothing(agent):
    asked = len(agent.linear.requests)
    for query, said in {
        "{ organization { name } }": "may follow issue, issues",
        "{ issue: organization { name } }": "`organization` of Query",
        "{ viewer { ...F } } fragment F on User { assignedIssues { nodes { id } } }": "of User",
        "{ viewer { ... on Issue { inviteHash } } }": "Ask for id, name",
        '{ issue(id: "ENG-1") { team { organization { name } } } }': "may follow states",
        '{ issue(id: "ENG-1") { labels { nodes { issues { nodes { id } } } } } }': "of IssueLabel",
        '{ issue(id: "ENG-3") { orchestrataOwner: id } }': "is taken",
        '{ issues(filter: {and: [{parent: {title: {eq: "x"}}}]}) { nodes { id } } }': "`parent`",
        '{ comment(hash: "x") { body } }': "Arguments may be",
        "query A { viewer { id } } query B { viewer { id } }": "exactly one operation",
        "{ ...A } fragment A on Query { ...A }": "too deep",
        "{ ...B }": "not defined",
        "{ a" * 1000: "too deeply",
        "{ issue(": "not valid GraphQL",
        " ": "Give `query`",
        "subscription { issueUpdated { id } }": "a query or one mutation",
    }.items():
        with pytest.raises(OrchestrataError, match=said):
            await agent.ask(query)
    assert len(agent.linear.requests) == asked


async def test_an_agent_keeps_a_workpad_which_is_no_order(agent):
    made = await agent.ask(CREATE, on="eng-1", body="## Workpad\n\n*Posted by Orchestrata*")
    comment = made["data"]["commentCreate"]["comment"]
    await agent.ask(UPDATE, id=comment["id"], input={"body": f"{comment['body']}\nAsk @bo"})
    [body] = agent.linear.comments("ENG-1")
    assert body.startswith("## Workpad")
    assert body.endswith("Ask @\N{WORD JOINER}bo\n\n*Written by an agent, through Orchestrata*")
    assert body.count("Orchestrata") == 1
    assert await agent.tracker.replies([agent.issue], "2020-01-01T00:00:00Z") == []


async def test_nothing_else_is_written(agent):
    linear = agent.linear
    await agent.tracker.post(agent.issue, "verdict", "Failed.")
    linear.reply("ENG-1", "A person's.\n\n*Written by an agent, through Orchestrata*")
    neighbour = Agent(linear, agent.tracker, await agent.tracker.find("ENG-2"))
    await neighbour.ask(CREATE, on="ENG-2", body="Another agent's.")
    others = linear.issue("ENG-1")["comments"] + linear.issue("ENG-2")["comments"]
    written, done = agent.writes(), linear.states["Done"]["id"]
    comment = {"on": "ENG-1", "body": "x"}
    for query, variables in (
        *((UPDATE, {"id": each["id"], "input": {"body": "Passed."}}) for each in others),
        (CREATE, {"on": "ENG-2", "body": "x"}),
        (MOVE, {"id": "ENG-2", "to": done}),
        (CREATE.replace("$body}", '$body, id: "chosen"}'), comment),
        (CREATE.replace("$body}", '$body, parentId: "far-comment"}'), comment),
        (CREATE[:-1] + 'issueDelete(id: "ENG-1") { success } }', comment),
        ('mutation { commentCreate: issueDelete(id: "ENG-1") { success } }', {}),
        (MOVE.replace("$to}", '$to, title: "x"}'), {"id": "ENG-1", "to": done}),
    ):
        with pytest.raises(OrchestrataError, match="may write only to ENG-1"):
            await agent.ask(query, **variables)
    assert (agent.writes(), agent.moves) == (written, [])


async def test_a_move_is_left_to_the_gate(agent):
    result = await agent.ask(MOVE, id=agent.issue.id, to=agent.linear.states["Done"]["id"])
    assert result == {
        "data": {"moved": {"success": True, "issue": {"state": {"name": "Todo"}}}},
        "note": "It moves once the work has passed.",
    }
    with pytest.raises(OrchestrataError, match="Human Review is "):
        await agent.ask(MOVE, id="ENG-1", to="Done")
    assert (agent.moves, agent.writes()) == (["Done"], [])


async def test_linears_own_error_reaches_the_agent(agent):
    with pytest.raises(OrchestrataError, match="Entity not found: Issue"):
        await agent.ask('{ issue(id: "ENG-9") { id } }')


async def test_an_agent_leaves_the_end_of_the_allowance_to_the_scheduler(agent):
    agent.linear.headers = {"X-RateLimit-Requests-Limit": 2500}
    agent.linear.headers["X-RateLimit-Requests-Remaining"] = 200
    await agent.ask("{ viewer { id } }")
    with pytest.raises(OrchestrataError, match="kept for scheduling"):
        await agent.ask("{ viewer { id } }")
    agent.linear.headers["X-RateLimit-Requests-Remaining"] = 300
    await agent.tracker.by_states(["Todo"])
    assert await agent.ask("{ viewer { name } }") == {"data": {"viewer": {"name": "Ada"}}}
