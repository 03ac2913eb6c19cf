import pytest

from orchestrata.config.files import PROJECT_FILE
from orchestrata.domain.errors import UsageError


def agent(argument) -> str:
    return f"agents: {{a: {{kind: command, command: [sh, '{argument}']}}}}"


@pytest.mark.parametrize(
    ("text", "key", "value"),
    [
        (
            "providers: {openai: {base_url: 'http://example.com'}}",
            "providers.openai",
            "openai API at http://example.com, key $OPENAI_API_KEY",
        ),
        ("providers: {ollama: {api_key_command: cat k}}", "providers.ollama", "running `cat k`"),
        ("sandbox: {read: [~/.ssh]}", "sandbox.read", "~/.ssh"),
        ('sandbox: {read: ["/a\\e[2K"]}', "sandbox.read", "/a\\x1b[2K"),
        ("sandbox: {env: [A, B]}", "sandbox.env", "A, B"),
        ("limits: {timeout: 2h}", "limits.timeout", "2h"),
        ("limits: {memory: 9G}", "limits.memory", "9 GiB"),
        ("limits: {usd: 11}", "limits.usd", "$11.00"),
        (agent("~/a.sh"), "agents.a", "~/a.sh"),
        (agent("$HOME/a.sh"), "agents.a", "~/a.sh"),
        (agent("/usr/../etc/a"), "agents.a", "sh /usr/../etc/a"),
        (agent("/usr2/a"), "agents.a", "sh /usr2/a"),
    ],
)
def test_a_power_applies_only_once_trusted(configure, text, key, value):
    defaults = configure().settings
    untrusted = configure(project=text)
    (power,) = untrusted.powers
    assert power.key == key
    assert value in power.value
    assert (untrusted.settings, untrusted.withheld) == (defaults, (power,))

    trusted = configure(trusted=[power.digest])
    assert (trusted.powers, trusted.withheld) == ((power,), ())
    own = configure(user=text, project="")
    assert trusted.settings == own.settings != defaults
    assert own.powers == ()


def test_settings_that_grant_nothing_need_no_trust(configure, checkout):
    project = f"""
        default_agent: a
        checks: [make]
        limits: {{attempts: 5, usd: 1}}
        agents:
          a: {{kind: command, command: [/bin/sh, /usr/bin/env, {checkout}/a.sh, b.sh]}}
          mine: {{model: m}}
    """
    user = "{limits: {attempts: 5}, agents: {mine: {kind: command, command: [/opt/mine]}}}"
    configuration = configure(user, project)
    assert configuration.powers == ()
    assert configuration.settings.limits.usd == 1


def test_a_limit_is_compared_with_the_users_own(configure):
    configuration = configure("limits: {usd: 1}", "limits: {usd: 2, attempts: 1}")
    assert [power.key for power in configuration.withheld] == ["limits.usd"]
    assert (configuration.settings.limits.usd, configuration.settings.limits.attempts) == (1, 1)


def test_a_link_in_the_checkout_does_not_hide_an_outside_path(configure, checkout, tmp_path):
    (checkout / "link").symlink_to(tmp_path)
    (power,) = configure(project=agent(checkout / "link" / "config.yaml")).withheld
    assert power.key == "agents.a"


def test_trust_pins_each_value_and_shows_no_literal_key(configure):
    first = configure(project="providers: {ollama: {api_key: secret-1}}\nlimits: {usd: 20}")
    assert "secret" not in repr(first.powers)
    digests = [power.digest for power in first.powers]
    edited = "limits:\n  usd: $20.00\nchecks: [a]\nproviders: {ollama: {api_key: secret-2}}"
    withheld = configure(project=edited, trusted=digests).withheld
    assert [power.key for power in withheld] == ["providers.ollama"]


@pytest.mark.parametrize(
    ("user", "project"),
    [
        ("sandbox: {env: [ANTHROPIC_API_KEY]}", None),
        ("providers: {ollama: {api_key: $K}}", "sandbox: {env: [K]}"),
        ("sandbox: {env: [K]}", "providers: {ollama: {api_key: $K}}"),
        (None, "providers: {openai: {api_key: ''}}\nsandbox: {env: [OPENAI_API_KEY]}"),
    ],
)
def test_a_key_cannot_be_passed_into_the_sandbox(configure, user, project):
    with pytest.raises(UsageError, match="holds the key of the provider"):
        configure(user, project)


def test_a_linked_file_is_quoted_only_if_it_is_inside_the_checkout(configure, checkout, tmp_path):
    def error_for(target):
        target.write_text("hunter: 2")
        (checkout / PROJECT_FILE).unlink(missing_ok=True)
        (checkout / PROJECT_FILE).symlink_to(target)
        with pytest.raises(UsageError) as raised:
            configure()
        return str(raised.value)

    assert "hunter" in error_for(checkout / "inside")
    assert "hunter" not in error_for(tmp_path / "outside")


RESTRICTED = """
default_agent: a
agents:
  a: {kind: claude, trust: 2, tools: [edit], namespace: n, stage: staging, limits: {usd: 1}}
"""


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("agents: {a: {trust: 3}}", "trust 3"),
        ("agents: {a: {tools: [edit, shell]}}", "the tools shell"),
        ("agents: {a: {namespace: default}}", "namespace default"),
        ("agents: {a: {stage: production}}", "stage production"),
        ("agents: {a: {context: fork}}", "context fork"),
        ("agents: {a: {limits: {tokens: 5}}}", "a higher limit on usd"),
        ("agents: {a: {fallback: codex}}", "a fallback to codex"),
        ("agents: {a: {kind: codex}}", "trust 3; the tools shell"),
        ("agents: {new: {kind: codex, trust: 5}}", "trust 5"),
        ("default_agent: codex", "unlike your a may have trust 3"),
        ("routing: [{path: src, agent: codex}]", "unlike your a may have trust 3"),
        ("routing: [{path: src, agent: a}]", None),
        ("agents: {a: {trust: 1, tools: [], stage: retired, limits: {usd: 0.5}}}", None),
        ("agents: {new: {kind: codex, role: coder}}", "trust 3; the tools shell"),
    ],
)
@pytest.mark.parametrize("user", [RESTRICTED, RESTRICTED.replace("default_agent: a", "")])
def test_loosening_an_agent_needs_trust_and_tightening_does_not(configure, user, text, value):
    own = configure(user=user).settings
    assert own.default_agent == "a"
    untrusted = configure(project=text)
    assert [value in power.value for power in untrusted.withheld] == ([True] if value else [])
    assert (untrusted.settings == own) == bool(value)


@pytest.mark.parametrize(
    "text",
    [
        "agents: {claude: {role: other}}",
        "agents: {claude: {kind: codex}}",
        "agents: {claude: {fallback: codex}}",
        "agents: {claude: {degrade_to: cheap}}",
        "default_agent: codex",
        "routing: [{path: src, agent: codex}]",
    ],
)
def test_no_way_round_a_free_only_role_applies_without_trust(configure, text):
    user = "default_agent: claude\nagents: {claude: {role: own}}\nroles: {own: {free_only: yes}}"
    assert configure(user).settings == configure(project=text).settings


@pytest.mark.parametrize(
    ("agents", "needs_trust"),
    [
        ("{b: {kind: codex, trust: 5}, c: {kind: codex}}", True),
        ("{b: {kind: codex}, claude: {tools: [edit]}}", True),
        ("{b: {kind: codex}, c: {kind: codex, tools: []}}", False),
    ],
)
def test_with_no_default_a_project_picks_no_agent_above_the_usual(configure, agents, needs_trust):
    assert bool(configure(f"agents: {agents}", "default_agent: b").withheld) == needs_trust
