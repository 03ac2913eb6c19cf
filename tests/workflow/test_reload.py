"""Reloading, and what waits for trust."""

import pytest

from orchestrata.config.overlay import overlay_in
from orchestrata.trackers.workflow.errors import Untrusted, WorkflowError

TEXT = """---
tracker: {kind: folder, path: issues}
polling: {interval_ms: 1000}
workspace: {root: /srv/work}
hooks: {before_run: make}
checks: [pytest]
egress_allowlist: [a.example]
codex: {command: codex -c a=b app-server}
providers: {openai: {base_url: "https://a.example"}}
limits: {usd: 5}
pull_requests: false
---
One
"""


async def test_an_edit_applies_and_a_bad_one_keeps_the_last_good_version(serve, user):
    source = await serve(TEXT)
    edited = TEXT.replace("1000", "2000").replace("One", "Two").replace("usd: 5", "usd: 4")
    user.write({"WORKFLOW.md": edited})
    good = await source.current()
    assert (good.poll_seconds, good.template, source.problems) == (2, "Two", ())
    assert source.configuration.settings.limits.usd == 4
    for bad, said in (
        (edited.replace("2000", "0"), "line 3"),
        (edited.replace("folder", "jira"), "unsupported_tracker_kind"),
        (edited.replace("Two", "{% if"), "template_parse_error"),
        ("", "empty"),
    ):
        user.write({"WORKFLOW.md": bad})
        assert await source.current() == good
        assert said in source.problems[0]
    source.path.unlink()
    assert await source.current() == good
    assert "missing_workflow_file" in source.problems[0]
    user.write({"WORKFLOW.md": edited})
    assert (await source.current(), source.problems) == (good, ())


async def test_a_states_limit_of_zero_is_not_dropped_in_silence(serve, caplog):
    await serve("---\nagent: {max_concurrent_agents_by_state: {Todo: 0}}\n---\n")
    assert "line 2: `agent.max_concurrent_agents_by_state.Todo` is ignored" in caplog.text


async def test_whatever_gives_power_keeps_its_trusted_value(serve, user):
    source = await serve(TEXT)
    before, overlay = await source.current(), overlay_in(source.env)
    for old, new, key in (
        ("path: issues", "path: other", "tracker"),
        ("/srv/work", "/srv", "workspace.root"),
        ("make", "make all", "hooks"),
        ("before_run: make", "", "hooks"),
        ("[pytest]", "[ls]", "checks"),
        ("checks: [pytest]", "", "checks"),
        ("[a.example]", "[b.example]", "sandbox.egress"),
        ("a=b", "a=c", "agents.codex"),
        ("codex -c a=b", "./mine", "agents.codex"),
        ("https://a.", "https://b.", "providers.openai"),
        ("usd: 5", "usd: 500", "limits.usd"),
        ("pull_requests: false", "", "pull_requests"),
        ("limits: {usd: 5}", "server: {port: 80}", "server.port"),
    ):
        user.write({"WORKFLOW.md": TEXT.replace(old, new).replace("One", "Two")})
        now = await source.current()
        assert f"has changed `{key}`. " in source.problems[0]
        assert now.template == "Two"
        for field in ("tracker", "workspace_root", "hooks", "pull_requests", "port"):
            assert getattr(now, field) == getattr(before, field)
        assert overlay_in(source.env) == overlay or key == "server.port"


async def test_only_naming_the_file_trusts_it(serve):
    with pytest.raises(Untrusted, match="`orchestrata trust`"):
        await serve("Only a prompt", named=False)
    await serve(TEXT)
    await serve(TEXT.replace("One", "Two"), named=False)
    with pytest.raises(Untrusted, match="sets `hooks`,"):
        await serve(TEXT.replace("make", "make all"), named=False)


async def test_the_trackers_token_cannot_be_passed_into_the_sandbox(serve, user):
    user.env["MY_KEY"] = "a-dummy-token"
    tracker = "tracker: {kind: linear, project_slug: s, api_key: $MY_KEY}"
    await serve(f"---\n{tracker}\nsandbox: {{env: [TZ]}}\n---\n")
    with pytest.raises(WorkflowError, match=r"line 3: .*tracker's token"):
        await serve(f"---\n{tracker}\nsandbox: {{env: [MY_KEY]}}\n---\n")
