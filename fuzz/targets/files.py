"""Files that people write. Each is taken, or refused with a message that can be shown."""

import contextlib

import msgspec

from orchestrata.config.load import load
from orchestrata.domain.errors import OrchestrataError
from orchestrata.domain.issues import Issue
from orchestrata.flows.roadmap import validation
from orchestrata.flows.roadmap.reading import parse
from orchestrata.trackers.folder import issue_file
from orchestrata.trackers.workflow import differences, needs, prompt, template
from orchestrata.trackers.workflow.document import read_texts
from orchestrata.trackers.workflow.draft import draft_of
from orchestrata.trackers.workflow.project import once_trusted

_WORKFLOW = b"""---
tracker: {kind: folder, active_states: [Todo], provider: {path: issues}}
polling: {interval_ms: 5000}
workspace: {root: ~/work}
hooks: {after_create: git clone https://example.com/a.git ., timeout_ms: 60000}
agent: {max_turns: 3, max_concurrent_agents: 2, max_concurrent_agents_by_state: {todo: 1}}
codex: {command: "codex -c model=x --model y app-server", stall_timeout_ms: 1000}
agents: [claude, codex]
checks: &checks [pytest -q]
setup: *checks
egress_allowlist: [docs.example.com]
server: {port: 0}
---
Work on {{ issue.identifier }}: {{ issue.title | truncate: 20 | replace: "a", "b" }}
{% if attempt > 1 %}A{% elsif issue.labels contains "a" %}{{ 7 | times: 2 | round }}{% endif %}
{% for n in (1..3) limit: 2 %}{% assign a = issue.labels | join: ", " | split: "," %}{% endfor %}
{% capture c %}{{ issue.created_at | date: "%Y" }}{% endcapture %}{{ a[0] | slice: 0, 2 }}
`gh pr view`
"""
_PROJECT = b"""default_agent: mine
agents:
  mine: &mine {kind: command, command: "sh 'a b'", tools: [shell], trust: 2, limits: {usd: $1}}
  other: {<<: *mine, role: coder}
  far: {kind: fleet, target: box, agent: qa}
providers:
  local: {api: openai, base_url: "http://a.test:81/v1", api_key: $KEY, first_byte_timeout: 2m}
  priced: {api: openai, base_url: "https://a.test", models: {m: {price: {input: 1, output: 2}}}}
roles:
  coder: {models: [local/m], strategy: cheapest}
routing: [{label: docs, agent: mine}, {path: "src/**", agent: far}]
checks: [pytest -q]
sandbox: {egress: ["*.example.com", "[::1]:5000"], read: [~/.cargo], env: [RUST_LOG]}
limits: {attempts: 3, timeout: 1h30m, tokens: 2M, memory: 4GiB}
notify: {webhook: "https://example.com/hook"}
"""
_OWN = b"""redis: {url: "redis://a.test:81/0"}
fleet: {secret: $SECRET, lease: 30s}
irc: {server: a.test, port: 81, channel: "#a", nick: bot, accounts: [me], projects: {a: ~/a}}
traces: {otlp: "http://a.test:81", headers: {a: $B}}
graph: {url: "bolt://a.test:81"}
"""
_ROADMAP = b"""steps:
- {id: a, task: Do it, checks: [make], allow: [src]}
- id: b
  task: "Then this"
  depends_on: [a]
  read_only: true
"""
_ISSUE = b"---\ntitle: Fix\nstate: Todo\npriority: p1\nlabels: [a, b]\nblocked-by: c\n---\nText\n"


@contextlib.contextmanager
def _refusals():
    try:
        yield
    except OrchestrataError as error:
        assert len(str(error).encode()) < 20_000, "the message is too long to read"


def workflow(scratch):
    file, env = scratch / "WORKFLOW.md", {"HOME": str(scratch), "PATH": ""}
    below = once_trusted(None, env)
    issue = Issue(id="1", identifier="A-1", title="Fix", state="Todo", labels=("a",))

    @_refusals()
    def target(data):
        file.write_bytes(data)
        draft = draft_of(read_texts(file), below, env)
        template.require_known_names(draft.workflow)
        list(differences.differences(draft)), list(differences.ignored(draft))
        needs.hosts_of(draft), needs.tools_of(draft, [], env)
        prompt.render(draft.workflow, issue, 1).encode()

    return target, [_WORKFLOW]


def configuration(scratch):
    """The same text is read as the user's file, then as a project's."""

    def target(data):
        (file := scratch / "orchestrata.yaml").write_bytes(data)
        for own, checkout in ((file, None), (scratch / "none.yaml", scratch)):
            with _refusals():
                msgspec.json.encode(load(own, checkout, ()).settings, enc_hook=str)

    return target, [_PROJECT, *_OWN.splitlines()]


def roadmap(_):
    """What is shown for editing reads back as the same roadmap."""

    @_refusals()
    def target(data):
        parsed = parse(data.decode(errors="replace"))
        assert parse(validation.as_yaml(parsed)) == parsed

    return target, [_ROADMAP, b'{"steps": [{"id": "a", "task": "Do it", "group": "g"}]}']


def issue(scratch):
    """A move changes the state, and not the text."""
    path = scratch / "a.md"

    @_refusals()
    def target(data):
        before = issue_file.read_issue(path, data, "Todo")
        after = issue_file.read_issue(path, issue_file.with_state(path, data, "In Review"), "")
        assert (after.state, after.description) == ("In Review", before.description)
        msgspec.json.encode(after)

    return target, [_ISSUE, _ISSUE.replace(b"\n", b"\r\n"), b"# Fix it #\n\nText", b"Fix\n===\n"]
