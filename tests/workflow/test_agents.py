"""`codex.command`, and Conduit's additions."""

import json

import pytest

from orchestrata.config.load import load
from orchestrata.config.settings import Agent
from orchestrata.domain.errors import UsageError
from orchestrata.domain.issues import Issue
from orchestrata.trackers.workflow.document import read_texts
from orchestrata.trackers.workflow.draft import draft_of
from orchestrata.trackers.workflow.project import once_trusted
from orchestrata.trackers.workflow.prompt import agent_for


@pytest.mark.parametrize(
    ("line", "command", "flags", "model"),
    [
        ("codex app-server", (), (), None),
        ("codex -c a=b --model big app-server", (), ("-c", "a=b"), "big"),
        ("""codex --config 'model="big"' app-server""", (), ("--config", 'model="big"'), "big"),
        ("codex app-server --listen stdio:// \\\n  -c a=b\n", (), ("-c", "a=b"), None),
        ('"$BIN" --model=big app-server', ("/my tools/codex",), (), "big"),
        ("A=1 npx @openai/codex app-server", ("env", "A=1", "npx", "@openai/codex"), (), None),
        ("bash -lc 'exec codex -m big app-server'", (), (), "big"),
        ("./start-codex.sh", ("./start-codex.sh",), (), None),
        ("cd . && codex app-server", ("bash", "-c", 'cd . && codex "$@"', "codex"), (), None),
    ],
)
def test_a_codex_block_is_one_agent_with_its_flags_and_model(read, line, command, flags, model):
    settings = read(f"codex: {{command: {json.dumps(line)}}}", BIN="/my tools/codex").settings
    assert settings.default_agent == "codex"
    assert settings.agents["codex"] == Agent("codex", model, command=command, flags=flags)


CONDUIT = """workspace: ./repo
default_agent: Writer
memory: {kind: sqlite}
security: {egress_allowlist: [a.example], max_memory_bytes: 1073741824, redact_secrets: true}
agents:
  - {name: fast, kind: codex, program: codex, program_args: [app-server], model: small}
  - {name: Writer, kind: claude, python: python3, bridge_args: [-m, bridge]}
"""


def test_conduits_keys_apply_from_the_front_matter_or_a_file_of_their_own(read, file, env):
    settings = read(CONDUIT).settings
    assert settings.agents["fast"] == Agent("codex", "small")
    assert (settings.default_agent, settings.agents["Writer"]) == ("Writer", Agent("claude"))
    assert (settings.sandbox.egress, settings.limits.memory) == (("a.example",), 1024**3)
    as_a_map = """default_agent: Writer
egress_allowlist: a.example
limits: {memory: 1G}
agents: {fast: {kind: codex, command: codex app-server, model: small}, Writer: {kind: claude}}"""
    assert read(as_a_map).settings == settings

    (beside := file.with_name("workflow.yaml")).write_text(CONDUIT)
    assert read("").settings == settings
    assert draft_of(read_texts(beside), once_trusted(None, env), env).settings == settings
    with pytest.raises(UsageError, match=r"workflow\.yaml, line 2: .* also in WORKFLOW\.md"):
        read("default_agent: claude")


def test_the_first_agent_is_the_default(read):
    assert read("agents: [kimi, claude]").settings.default_agent == "kimi"
    assert read("").settings.default_agent is None


def test_turns_cap_attempts_and_slots_lift_only_a_concurrency_that_is_not_set(read, tmp_path):
    limits = read("agent: {max_turns: 2, max_concurrent_agents: 40}").settings.limits
    assert (limits.attempts, limits.concurrency) == (2, 40)
    (own := tmp_path / "home/.config/orchestrata").mkdir(parents=True)
    (own / "config.yaml").write_text("limits: {concurrency: 2}")
    limits = read("agent: {max_turns: 20}").settings.limits
    assert (limits.attempts, limits.concurrency) == (3, 2)


async def test_a_label_picks_the_agent(serve, user):
    source = await serve(f"---\n{CONDUIT}---\nDo it.")

    def picked(*labels):
        return agent_for(source, Issue(id="1", identifier="A", title="T", state="s", labels=labels))

    assert picked("bug") is None
    assert picked("bug", "agent:writer", "agent: writer") == "Writer"
    assert picked("agent:kimi") == "kimi"
    with pytest.raises(UsageError, match="several agents: `agent:fast`, `agent:writer`"):
        picked("agent:fast", "agent:writer")
    with pytest.raises(UsageError, match=r"label `agent:x @all` names no .*`agent:fast`") as raised:
        picked("agent:x`\n@all")
    assert str(user.folder) not in str(raised.value)


def test_a_projects_own_flags_for_codex_need_trust(tmp_path):
    (tmp_path / "orchestrata.yaml").write_text("agents: {codex: {flags: -c a=b}}")
    configuration = load(tmp_path / "none.yaml", tmp_path, ())
    assert [power.value for power in configuration.withheld] == ["the flags -c a=b"]
