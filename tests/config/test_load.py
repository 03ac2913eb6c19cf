import os
import random
import re
import subprocess
import sys
from pathlib import Path

import pytest

from orchestrata.config.files import PROJECT_FILE
from orchestrata.config.harnesses import HARNESSES
from orchestrata.config.limits import with_limits
from orchestrata.config.load import load
from orchestrata.config.settings import Agent, Limits, Provider
from orchestrata.domain.errors import UsageError

GUIDE = Path(__file__).parents[2] / "docs" / "configuration.md"
EXAMPLE = re.findall(r"```yaml\n(.*?)```", GUIDE.read_text(), re.S)[0]
SECRET = "sk-test-0123456789abcdef"


def test_no_files_give_the_defaults_without_importing_yaml(tmp_path):
    configuration = load(tmp_path / "config.yaml", None, ())
    assert list(configuration.settings.agents) == list(HARNESSES)
    assert (configuration.settings.limits, configuration.settings.checks) == (Limits(), None)

    script = (
        "import pathlib, sys; from orchestrata.config.load import load;"
        "load(pathlib.Path('config.yaml'), pathlib.Path(), ()); print('yaml' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path) == b"False\n"


def test_the_documented_example(configure):
    settings = configure(EXAMPLE).settings
    assert settings.agents["claude"] == Agent("claude", model="claude-sonnet-4-5")
    assert settings.agents["mine"] == Agent("command", command=("sh", "agent.sh"))
    assert settings.providers["anthropic"] == Provider(
        "anthropic",
        "https://api.anthropic.com",
        "$ANTHROPIC_API_KEY",
        ("pass", "show", "anthropic"),
    )
    assert (settings.setup, settings.sandbox.env) == (("uv sync",), ("RUST_LOG",))
    assert settings.sandbox.egress == ("docs.example.com", "localhost:5432")
    assert settings.limits == Limits(attempts=2, timeout=5400, usd=5)


def test_layers_merge(configure):
    user = """
        agents: {qa: {kind: codex, model: a, provider: ollama}, x: {kind: codex, model: a}}
        checks: [one]
        sandbox: {env: [A, B]}
        limits: {attempts: 5, usd: 2, concurrency: 1}
    """
    project = """
        agents: {qa: {model: b}, x: {kind: claude}}
        checks: []
        sandbox: {env: [B, C]}
        limits: {attempts: 4}
    """
    powers = configure(user, project).powers
    settings = configure(trusted=[power.digest for power in powers]).settings
    assert settings.agents["qa"] == Agent("codex", "b", "ollama")
    assert settings.agents["x"] == Agent("claude")
    assert settings.checks == ()
    assert settings.sandbox.env == ("A", "B", "C")
    assert settings.limits == Limits(attempts=4, usd=2, concurrency=1)


@pytest.mark.parametrize(
    ("typed", "clean"),
    [
        ("\ufeff" + EXAMPLE.replace("\n", "\r\n"), EXAMPLE),
        (EXAMPLE.encode("utf-16"), EXAMPLE),
        (f"---\n{EXAMPLE}---\n", EXAMPLE),
        ("# nothing yet", ""),
        ("agents:\nproviders: {}\nchecks:\nsandbox: {read: [], env: ~}\nlimits: []", ""),
        ("checks: pytest -q", "checks: [pytest -q]"),
        ("checks: [true, 1]", "checks: ['true', '1']"),
        ("agents: {codex: {model: 4.10}}", "agents: {codex: {model: '4.10'}}"),
        ("agents: {codex: {command: [sleep, 5]}}", "agents: {codex: {command: sleep 5}}"),
        (
            "agents: {codex: {command: sh -c 'a | b'}}",
            "agents: {codex: {command: [sh, -c, a | b]}}",
        ),
        ("limits: {tokens: 1e6, usd: $5}", "limits: {tokens: 1_000_000, usd: 5}"),
        ("providers:\n ollama:\n  api_key: ${KEY}", "providers: {ollama: {api_key: $KEY}}"),
        ("providers: {ollama: {base_url: 'http://127.0.0.1:11434/v1/'}}", ""),
        ("sandbox: {read: $HOME/.cargo/, env: $TZ}", "sandbox: {read: [~/.cargo], env: [TZ]}"),
        (
            "agents: {a: &a {kind: codex, model: m}, b: {<<: *a, model: n}, c: *a}",
            "agents: {a: {kind: codex, model: m}, b: {kind: codex, model: n},"
            " c: {kind: codex, model: m}}",
        ),
    ],
    ids=lambda text: repr(text[:24]),
)
def test_files_as_people_write_them(configure, typed, clean):
    assert configure(typed).settings == configure(clean).settings


def test_a_relative_path_starts_at_its_file(configure, tmp_path):
    assert configure("sandbox: {read: [lib, ~]}").settings.sandbox.read == (f"{tmp_path}/lib", "~")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\nlimits:\n  timout:\n    5m", r"line 3: `limits.timout` is an unknown key.*`timeout`"),
        ("check: [a]", r"line 1: `check` is an unknown key. The nearest is `checks`"),
        ("setup: [uv, -q]", r"not a command"),
        ("sandbox: {egress: [a/b]}", r"`sandbox.egress`.*has a path"),
        ("agents: {a: {kind: opencod}}", r"`agents.a.kind` has the unknown value `opencod`"),
        ("agents: {a: {model: m}}", r"`agents.a` has no `kind`"),
        ("agents: {a: {kind: command}}", r"`agents.a` has no `command`"),
        ("agents: {a b: {kind: codex}}", r"not a usable name"),
        ("agents: {codex: {command: a && b}}", r"needs a shell.*\[sh, -c"),
        ("agents: {codex: {command: a 'b}}", r"never closed"),
        ("agents: {codex: {command: []}}", r"names no program"),
        ("providers: {a: {api: openai}}", r"`providers.a` has no `base_url`"),
        ("providers: {openai: {base_url: 'localhost:80'}}", r"not a plain http"),
        ("checks: [a]\nchecks: [b]", r"line 2: `checks` is a duplicate of the key on line 1"),
        ("checks:\n - ! grep TODO a", r"line 2: `checks` starts with `!`"),
        ("checks:\n - [ -f a ]", r"line 2: `checks` has a list where text belongs"),
        ("checks:\n - echo a: b", r"line 2: `checks` has a mapping where text belongs"),
        ("checks: [pytest, -q]", r"not a command"),
        ("checks: ['  ']", r"empty value"),
        ("checks: |\n a\n b", r"only the last would count"),
        ('checks: ["a\\0"]', r"NUL"),
        ("checks: &a [*a]", r"names no anchor"),
        ("checks: [a]\n---\nchecks: [b]", r"line 3: .*second YAML document"),
        ("limits:\n\tusd: 1", r"line 2: this is not valid YAML.*Indent with spaces"),
        ("checks: [a\n\nlimits: {}", r"not valid YAML.*starts on line 1"),
        ("\n# caf\xe9\n".encode("latin-1"), r"line 2: .*UTF-8"),
        ("[" * 100_000, r"nested too deeply|nesting depth"),
        ("[" * 50 + "]" * 50, r"nested too deeply"),
        ("default_agent:\xa0qa\nchecks: [a]", r"no-break spaces"),
        ("```yaml\nchecks: [a]\n```", r"backticks"),
        ("- a", r"the file must be a mapping"),
        ("limits: {attempts: 0}", r"`limits.attempts` cannot be `0`"),
        ("limits: {usd: true}", r"`limits.usd` cannot be `true`"),
        ("limits: {timeout: soon}", r"`limits.timeout` cannot be `soon`.*30m"),
        ("limits: {concurrency: 1}", r"Move it to your own config.yaml"),
        ("sandbox: {env: [A=b]}", r"not the name of a variable"),
        ("sandbox: {read: [$CARGO_HOME]}", r"path with a variable"),
    ],
    ids=lambda text: repr(text[:24]),
)
def test_a_mistake_names_its_file_line_and_cure(configure, checkout, text, message):
    with pytest.raises(UsageError, match=message) as raised:
        configure(project=text)
    assert raised.value.cause.startswith(f"{checkout / PROJECT_FILE}, line ")
    assert raised.value.cure


@pytest.mark.parametrize(
    "provider",
    [
        "{api_key:KEY}",
        "{api_key KEY}",
        "{api_key:, KEY}",
        "KEY",
        "{apikey: KEY}",
        "{api_key: [KEY]}",
        "{api_key: Bearer KEY}",
        "{api_key: $KEY}",
        "{api_key: 'KEY}",
        "{api_key: *KEY}",
        "{api_key: KEY, api_key: KEY}",
        "{api: KEY}",
        "{base_url: 'https://me:KEY@example.com'}",
    ],
)
def test_an_error_never_repeats_a_key(configure, provider):
    with pytest.raises(UsageError) as raised:
        configure("providers:\n  openai: " + provider.replace("KEY", SECRET))
    assert SECRET[3:10] not in str(raised.value)


def test_an_error_does_not_repeat_a_short_key_that_stands_for_a_number(configure):
    with pytest.raises(UsageError, match="cannot be `k3y…`"):
        configure("providers: {openai: {first_byte_timeout: k3y0f16Character}}")


def test_any_damage_gives_settings_or_a_usage_error(configure):
    chance = random.Random(1)
    refused = 0
    for _ in range(500):
        text = list(EXAMPLE)
        for _ in range(chance.randint(1, 3)):
            text[chance.randrange(len(text))] = chance.choice(["", *"\n\t :,-[]{}&*!|>'\"%#?\0é"])
        try:
            configure(project="".join(text))
        except UsageError:
            refused += 1
    assert 0 < refused < 500


@pytest.mark.parametrize(
    "make",
    [
        os.mkfifo,
        os.mkdir,
        lambda file: file.symlink_to("nowhere"),
        lambda file: file.write_text("#" * 300_000),
        lambda file: file.with_suffix(".yml").touch(),
    ],
)
def test_a_file_that_cannot_be_read_is_never_skipped(configure, checkout, make):
    make(checkout / PROJECT_FILE)
    with pytest.raises(UsageError, match=r"orchestrata\.ya?ml"):
        configure()


def test_flags_override_limits():
    flags = {"attempts": "1", "timeout": "90s", "tokens": "5k", "usd": "$0.50"}
    assert with_limits(Limits(disk=1), flags) == Limits(1, 90, 5000, 0.5, disk=1)


@pytest.mark.parametrize(
    ("field", "flag"),
    [
        ("attempts", "attempts"),
        ("timeout", "timeout"),
        ("tokens", "max-tokens"),
        ("usd", "max-usd"),
    ],
)
def test_a_bad_flag_is_named(field, flag):
    with pytest.raises(UsageError, match=f"^--{flag} cannot be `0`"):
        with_limits(Limits(), {field: "0"})
