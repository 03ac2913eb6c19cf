"""A workflow's settings in a real task, in the gate, and under `orchestrata trust`."""

import json

from orchestrata.domain.requests import Intent
from orchestrata.kernel.kernel import Kernel
from orchestrata.trackers.places import Places
from orchestrata.trackers.service.service import Service
from orchestrata.trackers.workflow.source import WorkflowSource
from orchestrata.workspace.repository import Repository
from support.model import Say, ScriptedModel, Shell

CODEX = """---
codex:
  command: codex --config model_reasoning_effort=xhigh --model gpt-5.3-codex app-server
checks: [test -f new.txt]
---
"""


async def work(user, path):
    """One task of the workflow's, with no daemon around it."""
    kernel, repository = Kernel(user.state), Repository.find(user.repo, user.env)
    source = WorkflowSource(kernel.services, path, user.env, named=True)
    await source.load()
    session = await kernel.session_in(repository)
    task = await kernel.create(session, repository, source.env, Intent("Work"), lambda work: work)
    await kernel.dispatcher.settled(task.id)
    task = kernel.stored(task.id)
    await kernel.services.close()
    return task


async def test_real_codex_gets_the_flags_and_the_model_of_its_command(user):
    user.write({"WORKFLOW.md": CODEX})
    with ScriptedModel([Shell("echo hi > new.txt"), Say("Done.")]) as model:
        user.harness("codex", model)
        task = await work(user, user.repo / "WORKFLOW.md")
    assert [(check.command, check.passed) for check in task.checks] == [("test -f new.txt", True)]
    sent = model.requests[0].body
    assert (sent["model"], sent["reasoning"]["effort"]) == ("gpt-5.3-codex", "xhigh")


async def test_the_gate_guards_the_file_and_its_settings_outlive_the_process(user):
    script = "mkdir -p ops; for f in WORKFLOW.md ops/{team.md,workflow.yaml,other.md}; do echo >> $f; done"  # noqa: E501
    agents = json.dumps({"mine": {"kind": "command", "command": ["bash", "-c", script]}})
    text = f"---\nagents: {agents}\nagent: {{max_turns: 1}}\nchecks: ['true']\n---\n"
    user.commit({"ops/team.md": text})
    task = await work(user, user.repo / "ops/team.md")
    refusal = (
        "Changed Orchestrata's own configuration: WORKFLOW.md, ops/team.md, ops/workflow.yaml."
    )
    assert (task.attempts, task.reasons) == (1, (refusal,))

    again = user.json("resume", task.id, code=None)
    assert (again["agent"], again["attempts"], again["reasons"]) == ("mine", 2, [refusal])
    assert "no agent named `mine`" in user.error("intent", "Work", "--agent", "mine")


async def test_trust_shows_what_has_changed_and_lets_it_apply(serve, user, tmp_path):
    text = "---\ntracker: {kind: folder}\nhooks: {before_run: make}\n---\nDo it."
    source = await serve(text)
    user.write({"WORKFLOW.md": source.path.read_text().replace("make", '"make \\e[2Kall"')})
    assert (await source.current()).hooks.before_run == "make"
    shown = user.run("trust", "--yes").stderr
    assert shown.endswith("WORKFLOW.md, hooks: \n    before_run:\n    | make \\x1b[2Kall\n")
    assert (await source.current()).hooks.before_run == "make \x1b[2Kall"
    assert source.problems == ()

    (elsewhere := tmp_path / "WORKFLOW.md").write_text(
        text.replace("folder", "linear, api_key: abc")
    )
    shown = user.run("trust", "--yes", "WORKFLOW.md", "--json", cwd=elsewhere.parent)
    assert "api_key ********" in shown.stderr
    assert all(each["trusted"] for each in json.loads(shown.stdout))


async def test_a_closed_service_no_longer_follows_the_ledger(user):
    user.write({"WORKFLOW.md": "Do it."})
    kernel = Kernel(user.state)
    source = WorkflowSource(kernel.services, user.repo / "WORKFLOW.md", user.env, named=True)
    service = Service(kernel, source, await source.load(), Places(kernel, user.repo), False)
    followers = kernel.services.ledger.writer.followers
    before = len(followers)
    await service.close()
    await kernel.services.close()
    assert len(followers) == before - 1
