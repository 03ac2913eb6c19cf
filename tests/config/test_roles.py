import pytest
from msgspec.structs import replace

from orchestrata.config.agents import choose_agent
from orchestrata.config.providers import is_free, provider_named
from orchestrata.config.roles import NoModel, lineup_for
from orchestrata.config.settings import ModelPrice
from orchestrata.domain.errors import UsageError
from orchestrata.models import catalogue

OPENROUTER = "https://openrouter.ai/api/v1"
KEYS = {"ANTHROPIC_API_KEY": "k", "OPENAI_API_KEY": "k", "OPENROUTER_API_KEY": "k"}
MIXED = "roles: {coder: [openai/gpt-5, anthropic/claude-sonnet-4-5, ollama/qwen3:8b]}\n"


def names(lineup):
    return [str(model) for model in lineup.models]


@pytest.fixture
def discovered(tmp_path):
    def with_findings(configuration):
        found = [("paid", False, 1), ("good", True, 0.9), ("poor", True, 0.2), ("new", True, None)]
        entries = [
            catalogue.Entry(provider="openrouter", base_url=OPENROUTER, model=m, free=f, score=s)
            for m, f, s in reversed(found)
        ]
        catalogue.write(tmp_path, entries)
        return replace(configuration, discovered=catalogue.facts(tmp_path))

    return with_findings


def test_an_agent_takes_those_of_its_roles_models_that_speak_its_api(configure):
    both = configure(MIXED + "agents: {claude: {role: coder}, codex: {role: coder}}")
    claude, codex = (choose_agent(both, name, KEYS) for name in ("claude", "codex"))
    assert (claude.agent.model, names(claude)) == (
        "claude-sonnet-4-5",
        ["anthropic/claude-sonnet-4-5"],
    )
    assert names(codex) == ["openai/gpt-5", "ollama/qwen3:8b"]
    with pytest.raises(NoModel, match=r"gemini API.*models assign coder"):
        choose_agent(configure(MIXED + "agents: {gemini: {role: coder}}"), "gemini", KEYS)


def test_a_role_is_only_a_label_without_a_model_or_beside_the_agents_own(configure):
    agents = "agents: {claude: {role: critic}, codex: {role: coder, model: o3}, "
    configuration = configure(MIXED + agents + "ask: {kind: direct, role: critic}}")
    assert choose_agent(configuration, "claude", KEYS).lineup is None
    assert choose_agent(configuration, "codex", KEYS).agent.model == "o3"
    with pytest.raises(NoModel, match="`orchestrata models assign critic PROVIDER/MODEL`"):
        choose_agent(configuration, "ask", KEYS)


def test_routing_and_summaries_default_to_a_cheap_or_free_model(configure, discovered):
    plain, found = configure(), discovered(configure())
    assert names(lineup_for(plain, "router", KEYS)) == ["anthropic/claude-haiku-4-5"]
    assert names(lineup_for(found, "summariser", KEYS, near="openai")) == ["openai/gpt-5-mini"]
    assert names(lineup_for(found, "router", KEYS)) == ["openrouter/good", "openrouter/poor"]
    assert names(lineup_for(found, "router", {"OPENAI_API_KEY": "k"})) == ["openai/gpt-5-mini"]


def test_free_only_leaves_out_all_that_is_not_known_to_be_free(configure, discovered):
    assert names(lineup_for(configure(MIXED), "coder", KEYS, free_only=True)) == ["ollama/qwen3:8b"]
    paid = configure("roles: {coder: {model: openai/unpriced, free_only: true}}")
    with pytest.raises(NoModel, match="no free model"):
        lineup_for(paid, "coder", KEYS)
    assert names(lineup_for(discovered(paid), "coder", KEYS))[0] == "openrouter/good"
    own = "roles: {coder: {free_only: yes}}\nagents: {codex: {role: coder, model: gpt-5}}"
    with pytest.raises(UsageError, match="not known to be free"):
        choose_agent(configure(own), "codex", KEYS)


@pytest.mark.parametrize(
    ("provider", "model", "free"),
    [
        ("base_url: 'http://localhost:11434/v1'", "qwen3", True),
        ("base_url: 'http://localhost:11434/v1'", "gpt-oss:120b-cloud", False),
        ("base_url: 'http://localhost:11434/v1', free: false", "qwen3", False),
        ("base_url: 'http://localhost:4000/v1'", "qwen3", False),
        ("base_url: 'http://box:4000/v1', free: true", "qwen3", True),
        (
            "base_url: 'http://box/v1', free: true, models: {m: {price: {input: 0, output: 1}}}",
            "m",
            False,
        ),
        ("base_url: 'http://box/v1', models: {m: {price: free}}", "m", True),
        ("base_url: 'http://box/v1'", "a/b:free", False),
        (f"base_url: '{OPENROUTER}'", "a/b:free", True),
    ],
)
def test_what_counts_as_free(configure, provider, model, free):
    configuration = configure(f"providers: {{p: {{api: openai, {provider}}}}}")
    assert is_free(provider_named(configuration, "p", {}, ""), model) is free


def test_configured_facts_come_before_discovered_ones(configure, discovered):
    own = "providers: {openrouter: {models: {good: {price: {input: 1, output: $2}, window: 8k}}}}"
    facts = provider_named(discovered(configure(own)), "openrouter", {}, "").models["good"]
    assert (facts.price, facts.quality, facts.window) == (ModelPrice(1, 2), 0.9, 8000)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("roles: {coder: gpt-5}", "names no provider"),
        ("roles: {coder: {backups: [openai/o3]}}", "no `model`"),
        ("roles: {coder: {strategy: cheap}}", "`cheapest`"),
        ("roles: {coder: {free_only: maybe}}", "true or false"),
        ("providers: {openai: {models: {m: {price: {input: 1}}}}}", "`output`"),
        ("providers: {openai: {models: {m: {price: {input: -1, output: 1}}}}}", "dollars"),
        ("providers: {openai: {models: {m: {quality: nan}}}}", "0 to 1"),
        ("providers: {openai: {models: {m: {window: 0}}}}", "above zero"),
    ],
)
def test_bad_settings_name_the_cure(configure, text, message):
    with pytest.raises(UsageError, match=message):
        configure(text)


def test_a_project_needs_trust_to_lift_free_only_or_to_set_a_price(configure):
    project = (
        "roles: {coder: {free_only: false}}\nproviders: {openai: {models: {m: {price: free}}}}"
    )
    configuration = configure("roles: {coder: {free_only: true}}", project)
    assert [power.key for power in configuration.withheld] == ["roles.coder", "providers.openai"]
    assert "m costs $0" in configuration.withheld[1].value
