"""The three layers: the table that they must meet, their laws, and policies that are broken."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from orchestrata.config.tools import TOOLS
from orchestrata.policy.cedar.layers import Layers
from orchestrata.policy.cedar.requests import LAYERS, Actor, AgentFacts, Needs, Request, User
from orchestrata.policy.cedar.rulebook import Rulebook, Rulebooks, _shipped, rules_of
from orchestrata.policy.sources import BrokenRule

METHODS = ("memory.clear", "task.approve", "totp.enrol", "totp.remove")
ADMIN, SUPPORT = User("ada", "admin"), User("sam", "support")
SHELL = 'principal, action == Action::"shell", resource'
laws = settings(max_examples=60, derandomize=True, deadline=None, database=None)


def agent(name="a", trust=3, namespace="default", stage="production", tools=TOOLS):
    return Actor(name, AgentFacts(trust, namespace, stage, tuple(tools)))


def request(action, *agents, user=ADMIN, **more):
    return Request(action=action, user=user, project="p", agents=agents or (agent(),), **more)


def book(*texts):
    return Rulebook((("f.cedar", "\n".join(texts)),), (), (), METHODS)


# A deleting tool, marked high-risk.
DELETING = book(
    '@layer("user") forbid (principal, action == Action::"memory_upsert", resource)'
    " unless { context.mfa };"
)


@pytest.mark.parametrize(
    ("asked", "layer"),
    [
        (request("memory_get", Actor("stranger", None)), "tool"),
        (request("no_such_tool"), "tool"),
        (request("memory_get", agent(tools=["ask_human"])), "tool"),
        (request("memory_get", agent(trust=2)), "tool"),
        (request("memory_get", agent(namespace="other")), "tool"),
        (request("memory_get", agent(stage="staging")), "tool"),
        (request("shell", agent(tools=["edit"])), "tool"),
        (request("delegate", *[agent()] * 5, target=agent("b")), "delegation"),
        (request("delegate", target=agent("b", tools=["edit"]), tools=("shell",)), "delegation"),
        (request("delegate", target=Actor("stranger", None)), "delegation"),
        (request("memory_upsert", user=SUPPORT), "user"),
        (request("memory_upsert", *[agent()] * 3), "user"),
        (request("memory_get", user=None), "user"),
    ],
)
def test_what_no_person_can_allow(asked, layer):
    decision = DELETING.decide(asked)
    assert decision.needs is Needs.REFUSED
    assert next(each.layer for each in decision.rulings if not each.allowed) == layer


@pytest.mark.parametrize(
    ("asked", "needs"),
    [
        (request("memory_upsert"), Needs.SECOND_FACTOR),
        (request("memory_upsert", agent(), agent("b")), Needs.SECOND_FACTOR),
        (request("memory_get", user=SUPPORT), Needs.NOTHING),
        (request("delegate", *[agent()] * 4, target=agent("b"), tools=TOOLS), Needs.NOTHING),
        (request("shell", agent(trust=1, namespace="other", stage="retired")), Needs.NOTHING),
        (replace(request("task.approve"), agents=()), Needs.NOTHING),
        (replace(request("memory.clear"), agents=()), Needs.SECOND_FACTOR),
        (replace(request("totp.enrol"), agents=()), Needs.NOTHING),
        (
            replace(request("totp.enrol", user=User("a", "admin", True)), agents=()),
            Needs.SECOND_FACTOR,
        ),
    ],
)
def test_what_is_permitted_and_what_it_takes(asked, needs):
    assert DELETING.decide(asked).needs is needs


def test_a_refusal_does_not_blame_the_depth_of_an_action_that_is_not_high_risk():
    (reason,) = DELETING.decide(request("memory_get", agent(), agent(), agent("c", 1))).reasons
    assert "`c`, with trust 1" in reason


tool_sets = st.sets(st.sampled_from(TOOLS)).map(sorted).map(tuple)
agents = st.builds(
    agent,
    st.sampled_from("ab"),
    st.integers(1, 5),
    st.sampled_from(["default", "default", "other"]),
    st.sampled_from(["production", "production", "staging"]),
    st.one_of(st.just(TOOLS), tool_sets),
)
COMMANDS = ("", "ls", "git push", "rm x", "git push; rm x")


@st.composite
def requests(draw, actions=TOOLS):
    asked = request(
        action := draw(st.sampled_from(actions)),
        *draw(st.lists(agents, min_size=1, max_size=3)),
        user=draw(st.sampled_from([ADMIN, ADMIN, SUPPORT, None])),
        detail=draw(st.one_of(st.sampled_from(COMMANDS), st.text(max_size=5))),
    )
    is_hop = action == "delegate"
    return (
        replace(asked, target=replace(draw(agents), name="t"), tools=draw(tool_sets))
        if is_hop
        else asked
    )


tests = st.recursive(
    st.sampled_from(
        [
            *(f'context.command like "*{word}*"' for word in ("push", "rm")),
            *("context.approved", "context.mfa", "context.depth > 1", "principal.trust > 3"),
            'context == {command: "ls", depth: 1, approved: false, mfa: false}',
        ]
    ),
    lambda inner: st.one_of(
        st.builds("!({})".format, inner),
        st.builds("({}) {} ({})".format, inner, st.sampled_from(["&&", "||", "=="]), inner),
    ),
    max_leaves=4,
)
forbids = st.builds(
    f'@layer("tool") forbid ({SHELL}) when {{{{ {{}} }}}} unless {{{{ {{}} }}}};'.format,
    tests,
    tests,
)
PERMITS = [f'@layer("{layer}") permit (principal, action, resource);' for layer in LAYERS]
LAVISH = book(*PERMITS)
PLAIN = book()
LACKING = [
    Layers(rules_of((("f", "".join(p for p in PERMITS if p != left_out)),), METHODS), METHODS)
    for left_out in PERMITS
]
FORBIDDING = [book(*PERMITS, each.replace("permit", "forbid")) for each in PERMITS]


@laws
@given(requests())
def test_a_layer_denies_by_default_and_a_forbid_beats_every_permit(asked):
    for layer, lacking, forbidding in zip(LAYERS, LACKING, FORBIDDING, strict=True):
        if layer != "delegation" or asked.target:
            assert lacking.decide(asked).needs is Needs.REFUSED
            assert forbidding.decide(asked).needs is Needs.REFUSED


@laws
@given(requests(["delegate"]), requests())
def test_delegation_never_widens(hop, asked):
    if LAVISH.decide(hop).needs is not Needs.REFUSED:
        assert set(hop.tools) <= set(hop.agents[-1].facts.tools) & set(hop.target.facts.tools)
    by_child = replace(asked, agents=(*asked.agents, hop.target))
    if not asked.target:
        assert DELETING.decide(by_child).needs >= DELETING.decide(asked).needs


@laws
@given(forbids, forbids, requests(["shell"]))
def test_a_forbid_never_loosens_and_one_decision_holds_for_every_command(first, second, asked):
    rulebook = book(first, second)
    assert rulebook.decide(asked).needs >= book(first).decide(asked).needs
    needs = {rulebook.decide(replace(asked, detail=command)).needs for command in COMMANDS}
    once = {"free": {Needs.NOTHING}, "none": {Needs.REFUSED}, "each": needs}
    assert needs == once[rulebook.for_every_command(asked)]


@laws
@given(requests(), st.sampled_from(METHODS), st.booleans())
def test_what_is_decided_without_cedar_is_what_cedar_decides(asked, method, enrolled):
    own = Request(action=method, user=User("ada", "admin", enrolled), project="p")
    for each in (asked, own):
        assert PLAIN.decide(each).needs is PLAIN.layers().decide(each).needs


@pytest.mark.parametrize(
    ("conditions", "guard"),
    [
        ('when { context.command like "*rm*" }', "each"),
        ("unless { context.approved }", "each"),
        ('when { context.command like "*rm*" } unless { principal == Agent::"a" }', "free"),
        ('when { context.command like "*rm*" && principal.trust < 3 }', "free"),
        ('when { context.command like "*rm*" || principal.trust < 4 }', "none"),
        ("when {" + " || ".join(f'context.command == "{n}"' for n in range(149)) + "}", "each"),
        ('when { context.command == "" ' + "|| false " * 290 + "}", "each"),
    ],
    ids=range(7),
)
def test_commands_are_looked_at_only_if_that_could_matter(conditions, guard):
    rulebook = book(f'@layer("tool") forbid ({SHELL}) {conditions};')
    assert rulebook.for_every_command(request("shell")) == guard


def test_a_forbid_that_fails_refuses():
    failing = f'\n\n@layer("tool") forbid ({SHELL}) when {{ principal.trust + {2**63 - 1} < 0 }};'
    decision = book(failing).decide(request("shell"))
    assert decision.needs is Needs.REFUSED
    assert "f.cedar, line 3, failed: integer overflow" in decision.reasons[0]


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (
            f"forbid ({SHELL});",
            'line 2, does not say which of the three layers it is for. Put @layer("',
        ),
        (f'@layer("tool")\nforbid ({SHELL})\nwhen {{ 1 + }};', "line 4, does not parse"),
        (f'@layer("tool") forbid ({SHELL})', "End it with a semicolon"),
        ('@layer("tool") forbid (principal == ?principal, action, resource);', "is a template"),
        (f'@layer("tool") forbid ({SHELL}) when {{ principal.trst > 1 }};', "`trst`"),
        (f'@layer("delegation") forbid ({SHELL});', "not valid in the delegation layer"),
        ('@layer("user") forbid (principal, action == Action::"task.aprove", resource);', "aprove"),
        (
            '@layer("tool") forbid (principal, action, resource) unless { context.approved };',
            "cannot be enforced for `edit`",
        ),
        (
            '@layer("tool") forbid (principal, action == Action::"edit", resource)'
            ' when { context has path && context.path like "*.env" };',
            "cannot be enforced for `edit`",
        ),
        ('@layer("tool") forbid (principal, action, resource == Tool::"shel");', "is `shell`"),
        (f"forbid ({SHELL});" * 1001, "the 1,000 policies"),
        (f"forbid ({SHELL}) when {{ {'(' * 5000}true{')' * 5000} }};", "nests over 30 deep"),
        (f"forbid ({SHELL}) when {{ {'1 + ' * 5000}1 > 0 }};", "over 300 operators"),
    ],
    ids=range(13),
)
def test_a_broken_policy_is_refused_with_its_file_and_line(text, problem):
    with pytest.raises(BrokenRule, match=r"f\.cedar, line \d") as refused:
        book("// A comment; with a semicolon", text)
    assert problem in str(refused.value)


def test_a_file_is_read_as_editors_save_it_and_is_parsed_again_only_once_it_changes(tmp_path):
    text = (
        f'\ufeff// "a\r\n@layer("tool") forbid ({SHELL})\r\nwhen {{ context.command == "a;//" }};'
    )
    (tmp_path / "a.cedar").write_bytes(text.encode())
    rulebooks, asked = Rulebooks(), request("shell", detail="a;//")
    first = rulebooks.now((tmp_path,), ())
    assert "a.cedar, line 2" in first.decide(asked).reasons[0]
    assert rulebooks.now((tmp_path,), ()) is first
    (tmp_path / "a.cedar").write_text("// Nothing.")
    assert rulebooks.now((tmp_path,), ()).decide(asked).needs is Needs.NOTHING


def test_the_shipped_policies_are_valid():
    rules = rules_of(_shipped(), METHODS)
    assert {rule.layer for rule in rules} == set(LAYERS)
    assert all(rule.reason for rule in rules)
