import pytest

from orchestrata.trackers.workflow.check import check
from orchestrata.trackers.workflow.errors import WorkflowError
from orchestrata.trackers.workflow.needs import Need

TEXT = """---
tracker: {kind: linear, project_slug: s}
hooks:
  after_create: |
    touch ran; git clone https://user:pass@git.example/a .
    if command -v mise >/dev/null; then
      cd app && mise install
    fi
  before_run: curl https://up.example/a https://ok.example
  befor_remove: ls
egress_allowlist: [ok.example]
codex: {approval_policy: never}
worker: {ssh_hosts: [far]}
agent: {max_concurrent_agents_by_state: {Todo: 0, Rework: 1}}
---
Run `gh pr create` for {{ issue.title }}.
"""


def test_it_gives_the_timeout_of_the_agent_that_would_run(user):
    (file := user.home / "WORKFLOW.md").write_text(
        "---\ntracker: {kind: linear, project_slug: s}\n"
        "agents: {far: {kind: fleet}}\ndefault_agent: far\n---\n"
    )
    assert "each of at most 1h" in " ".join(check(file, user.env).differences)


def test_it_says_what_differs_and_what_is_needed_and_does_nothing_else(user):
    (file := user.home / "WORKFLOW.md").write_text(TEXT)
    before = sorted(user.folder.rglob("*"))
    said = user.run("workflow", "check", cwd=user.home).stdout
    assert sorted(user.folder.rglob("*")) == before
    for part in (
        *("is valid", "replaces `codex.approval_policy`", "ok.example, and no other host"),
        *("agent's network: `before_run`", "Attempts are capped", "cannot push, merge", "SSH"),
        *("missing_tracker_secret", "line 10: `hooks.befor_remove`", "mean `before_remove`"),
    ):
        assert part in said
    assert "by_state.Todo` is ignored" in said and "Rework" not in said
    report = check(file, user.env)
    assert report.hosts == [
        Need("git.example", ("after_create",), True),
        Need("up.example", ("before_run",), False),
        Need("ok.example", ("before_run",), True),
    ]
    tools = {need.name: need.met for need in report.tools}
    assert tools == dict.fromkeys(("codex", "touch", "mise", "curl", "gh"), False) | {"git": True}


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("linear", "jira", "unsupported_tracker_kind: .*line 2: .*folder"),
        (", project_slug: s", "", "invalid_tracker_config: .*line 2: .*project_slug"),
        (
            "Run",
            "\n{% if attempt %}{{ issue.body }}{% endif %}",
            "render_error: .*line 17: issue.b",
        ),
        ("Run", "{% if false %}{{ 1 | shout }}{% endif %}", "render_error: .*line 16: .*shout"),
        ("Run", "{% fi %}", "template_parse_error: .*line 16"),
    ],
)
def test_it_finds_what_would_fail_later(file, env, old, new, said):
    file.write_text(TEXT.replace(old, new))
    with pytest.raises(WorkflowError, match=said):
        check(file, env)
