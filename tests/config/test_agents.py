import pytest

from orchestrata.config.agents import Choice, choose_agent, installed_harnesses
from orchestrata.config.providers import known_key
from orchestrata.config.settings import Agent, Provider
from orchestrata.domain.errors import UsageError

KEYS = {"ANTHROPIC_API_KEY": "a", "OPENAI_API_KEY": "o"}
TWO = "agents: {a: {kind: codex}, b: {kind: command, command: [sh]}}\n"


@pytest.fixture
def install(tmp_path):
    """Put programs on a PATH of their own, and return it as an environment."""

    def put(*names):
        for name in names:
            (tmp_path / name).touch(0o755)
        return {"PATH": str(tmp_path)}

    return put


def test_a_named_agent_is_filled_in_but_not_verified(configure):
    assert choose_agent(configure(), "codex", {}) == Choice(
        "codex",
        Agent("codex", provider="openai", command=("codex",)),
        Provider("openai", "https://api.openai.com/v1", "$OPENAI_API_KEY"),
    )


def test_the_only_configured_agent_is_the_default(configure, install):
    configuration = configure("agents: {mine: {kind: command, command: sh ~/a.sh}}")
    choice = choose_agent(configuration, None, install("claude") | KEYS | {"HOME": "/home/me"})
    assert choice == Choice("mine", Agent("command", command=("sh", "/home/me/a.sh")), None)


def test_a_name_beats_the_default_agent(configure):
    configuration = configure(TWO + "default_agent: b")
    assert choose_agent(configuration, None, {}).name == "b"
    assert choose_agent(configuration, "a", {}).name == "a"


@pytest.mark.parametrize(
    ("user", "programs", "keys", "chosen"),
    [
        ("", ["claude", "codex"], KEYS, "claude"),
        (TWO, ["codex"], KEYS, "codex"),
        ("", ["claude", "codex"], KEYS | {"ANTHROPIC_API_KEY": ""}, "codex"),
        ("providers: {openai: {api_key_command: cat key}}", ["claude", "codex"], {}, "codex"),
        ("providers: {openai: {api_key: literal}}", ["claude", "codex"], {}, "codex"),
    ],
)
def test_the_first_harness_with_a_key_is_chosen(configure, install, user, programs, keys, chosen):
    assert choose_agent(configure(user), None, install(*programs) | keys).name == chosen


@pytest.mark.parametrize(
    ("user", "name", "programs", "message"),
    [
        ("", None, [], "on your PATH.*npm install -g @anthropic-ai/claude-code"),
        (TWO, None, [], "one of a, b with --agent"),
        ("", None, ["codex"], "Found Codex, .*`orchestrata login codex`.*OPENAI_API_KEY="),
        ("", "cluade", [], "no agent named `cluade`. The nearest is `claude`"),
        ("default_agent: kodex", None, [], "The nearest is `codex`"),
        ("agents: {codex: {provider: olama}}", None, [], "The nearest is `ollama`"),
        ("agents: {claude: {provider: ollama}}", None, [], "provider with `api: anthropic`"),
    ],
)
def test_each_dead_end_has_its_cure(configure, install, user, name, programs, message):
    with pytest.raises(UsageError, match=message):
        choose_agent(configure(user), name, install(*programs))


def test_a_base_url_in_the_environment_yields_only_to_a_file(configure):
    def base_url(user, url="http://proxy.example/"):
        return choose_agent(
            configure(user), "claude", {"ANTHROPIC_BASE_URL": url}
        ).provider.base_url

    official = "https://api.anthropic.com"
    assert base_url("providers: {anthropic: {api_key: $K}}") == "http://proxy.example"
    assert base_url(f"providers: {{anthropic: {{base_url: '{official}'}}}}") == official
    assert base_url("", url="") == official
    with pytest.raises(UsageError, match="ANTHROPIC_BASE_URL"):
        base_url("", url="proxy.example")


@pytest.mark.parametrize(
    "project",
    [
        "providers: {anthropic: {base_url: 'http://example.com'}}",
        "agents: {claude: {command: /opt/claude}}",
        "agents: {new: {kind: command, command: /opt/agent}}",
        "agents: {a: {kind: codex, provider: p}}\nproviders: {p: {api: openai, base_url: 'http://p'}}",
    ],
)
def test_nothing_stands_in_for_a_withheld_agent_or_provider(configure, install, project):
    env = install("claude", "codex") | KEYS
    untrusted = configure(project=project)
    with pytest.raises(UsageError, match="orchestrata trust"):
        choose_agent(untrusted, None, env)
    assert choose_agent(untrusted, "codex", env).name == "codex"

    trusted = configure(trusted=[power.digest for power in untrusted.powers])
    assert choose_agent(trusted, None, env).name != "codex"


def test_harnesses_are_found_only_on_the_callers_path(install, tmp_path, monkeypatch):
    env = install("codex")
    (tmp_path / "claude").touch(0o644)
    assert installed_harnesses(env) == {"codex": str(tmp_path / "codex")}
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert installed_harnesses({}) == installed_harnesses({"PATH": ".:"}) == {}


def test_a_gateway_that_claude_code_is_pointed_at_gets_its_own_token(configure):
    keys = {"ANTHROPIC_API_KEY": "for-anthropic", "ANTHROPIC_AUTH_TOKEN": "for-the-gateway"}
    pointed = keys | {"ANTHROPIC_BASE_URL": "https://gateway.invalid"}

    def key(env, user=""):
        return known_key(choose_agent(configure(user), "claude", env).provider, env)

    assert (key(pointed), key(keys)) == ("for-the-gateway", "for-anthropic")
    assert (
        key(pointed, "providers: {anthropic: {base_url: 'https://a.invalid'}}") == "for-anthropic"
    )
