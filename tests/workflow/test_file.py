"""The file's forms, keys, defaults and errors."""

import os

import pytest
from msgspec.structs import replace

from orchestrata.domain.issues import Hooks
from orchestrata.trackers.workflow.errors import WorkflowError


def test_a_file_with_no_front_matter_has_the_defaults(read, file, env):
    file.write_text("\n# Title\n\n---\nText\n")
    workflow = read().workflow
    assert (workflow.template, workflow.template_line) == ("# Title\n\n---\nText", 2)
    assert (workflow.tracker.kind, workflow.hooks) == ("folder", Hooks(timeout_seconds=60))
    assert (workflow.poll_seconds, workflow.slots, workflow.max_turns) == (30, 10, 20)
    assert (workflow.max_backoff_seconds, workflow.stall_seconds) == (300, 300)
    assert (workflow.max_fruitless, workflow.pull_requests, workflow.port) == (3, None, None)
    assert workflow.workspace_root.startswith(f"{env['HOME']}/.local/state/orchestrata/")


def test_every_key_is_read_and_unknown_ones_are_ignored(read):
    workflow = read("""
tracker:
  kind: Linear
  provider: {project_slug: s, api_key: $KEY, extra: [1, {a: ~}]}
  required_labels: [" Ready ", ready, ""]
  active_states: [Todo, In Progress]
  review_state: Review
polling: {interval_ms: 1500, other: 1}
hooks: {before_run: "echo $HOME ~", after_run: "", timeout_ms: 2000}
agent:
  max_concurrent_agents: 2
  max_turns: 4
  max_retry_backoff_ms: 9000
  max_attempts_without_progress: 5
  max_concurrent_agents_by_state: {" In Progress ": 1, todo: "2", a: 0, b: -1, c: x, d: [], e: 1.5}
codex: {stall_timeout_ms: -1}
server: {port: 0}
pull_requests: true
something: [else]""").workflow
    tracker = workflow.tracker
    assert tracker.provider == {"project_slug": "s", "api_key": "$KEY", "extra": ["1", {"a": None}]}
    assert (tracker.kind, tracker.required_labels) == ("linear", ("ready", ""))
    assert (tracker.active_states, tracker.review_state) == (("Todo", "In Progress"), "Review")
    assert workflow.hooks == Hooks(before_run="echo $HOME ~", timeout_seconds=2)
    assert (workflow.poll_seconds, workflow.slots, workflow.max_turns) == (1.5, 2, 4)
    assert (workflow.max_backoff_seconds, workflow.max_fruitless) == (9, 5)
    assert workflow.slots_by_state == {"in progress": 1, "todo": 2}
    assert (workflow.stall_seconds, workflow.port, workflow.pull_requests) == (None, 0, True)


def test_the_older_forms_read_as_the_current_one(read):
    old = read("""tracker: {kind: linear, project_slug: s, active_states: "Todo, In Progress,"}
polling: {interval_ms: "5000"}""")
    new = read("""tracker: {kind: linear, provider: {project_slug: s}, active_states: [Todo, In Progress]}
polling: {interval_ms: 5000}""")  # noqa: E501
    assert old.workflow == new.workflow


def test_the_shorter_limit_on_silence_decides(read):
    assert read("codex: {turn_timeout_ms: 7000}").workflow.stall_seconds == 7
    assert read("codex: {turn_timeout_ms: 900000}").workflow.stall_seconds == 300


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(read, file, encoding):
    clean = read("hooks:\n  before_run: |\n    a\n    b # é", "One\n\nTwo")
    text = file.read_text().replace("---\n", "--- \n").replace("\n", "\r\n")
    file.write_bytes(text.encode(encoding))
    assert (read().workflow, read().powers) == (clean.workflow, clean.powers)


def test_blank_lines_above_the_front_matter_do_not_make_it_a_prompt(read, file):
    clean = read("agent: {max_turns: 2}").workflow
    file.write_text("\n\n" + file.read_text())
    assert read().workflow == replace(clean, template_line=6)


def test_paths_and_numbers_take_variables(read, file, env):
    def root(text, **variables):
        return read(f"workspace: {{root: '{text}'}}", **variables).workflow.workspace_root

    assert root("~/w") == root("$R", R="~/w") == root("${HOME}/w") == f"{env['HOME']}/w"
    assert root("../w") == str(file.parent.parent / "w")
    assert root("$UNSET") == read("").workflow.workspace_root
    assert read("server: {port: $PORT}", PORT="81").workflow.port == 81


BOMB = "\n".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9 if n else ''}x]" for n in range(12))
INVALID = "invalid_workflow_config"


@pytest.mark.parametrize(
    ("front", "code", "line", "said"),
    [
        ("a: 1\nb: c: d", "workflow_parse_error", 3, "not valid YAML"),
        ("a: 1\na: 2", "workflow_parse_error", 3, "duplicate"),
        (BOMB, "workflow_parse_error", 7, "too many values"),
        ("- a\n- b", "workflow_front_matter_not_a_map", 2, "not a mapping"),
        ("agent:\n  max_turns: 0", INVALID, 3, "above zero"),
        ("agent:\n  max_concurrent_agents: 0", INVALID, 3, "above zero"),
        ("hooks:\n  timeout_ms: soon", INVALID, 3, "`hooks.timeout_ms`"),
        ("hooks:\n  before_run: [a]", INVALID, 3, "a list"),
        ("server: {port: 70000}", INVALID, 2, "65535"),
        ("tracker: {project_slug: s}", INVALID, 2, "no `kind`"),
        ("workspace: {root: $UNSET/w}", INVALID, 2, "$UNSET"),
        ("codex:\n  command: ''", INVALID, 3, "empty"),
        ("codex:\n  command: claude -p", INVALID, 3, "under `agents`"),
        ("codex:\n  command: codex app-server --listen ws://x", INVALID, 3, "socket"),
        ("default_agent: claud", INVALID, 2, "`claude`"),
        ("agents:\n- {kind: codex}", INVALID, 3, "no `name`"),
        ("agents:\n- codex\n- {name: Codex, kind: claude}", INVALID, 4, "two agents"),
        ("agents: {a: {kind: codex, provider: none}}", INVALID, 2, "not defined"),
        ("egress_allowlist:\n- a.example\n- '*'", INVALID, 4, "every host"),
        ("memory: {kind: redis}", INVALID, 2, "sqlite"),
        ("security: {workspace_writable: false}", INVALID, 2, "tools: []"),
        ("sandbox: {env: [OPENAI_API_KEY]}", INVALID, 2, "never enter"),
        ("limits: {concurrency: 50}", INVALID, 2, "every project"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_an_error_has_its_name_file_and_line(read, file, front, code, line, said):
    with pytest.raises(WorkflowError) as raised:
        read(front)
    assert str(raised.value).startswith(f"{code}: {file}, line {line}: ")
    assert said in str(raised.value)


def test_a_file_that_cannot_be_read_is_named(read, file):
    with pytest.raises(WorkflowError, match=r"missing_workflow_file: .*No such file"):
        read()
    os.mkfifo(file)
    with pytest.raises(WorkflowError, match=r"missing_workflow_file: .*ordinary"):
        read()
    file.unlink()
    for data, said in ((b"---\na: 1\nPrompt", "line 1: .*never closed"), (b"a\n\xe9", "line 2")):
        file.write_bytes(data)
        with pytest.raises(WorkflowError, match=f"workflow_parse_error: .*{said}"):
            read()
