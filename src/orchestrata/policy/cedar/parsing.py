"""From the text of a policy to a rule that is valid in its layer."""

import bisect
import functools
import re
from pathlib import Path
from typing import Literal

import cedarpy
import msgspec

from orchestrata.config.spelling import suggest
from orchestrata.config.tools import SERVED_TOOLS, TOOLS
from orchestrata.domain.text import one_line
from orchestrata.policy.cedar.requests import LAYERS, Layer, Rule
from orchestrata.policy.cedar.statements import Statement
from orchestrata.policy.sources import BrokenRule

_HERE = Path(__file__).parent
_UNFINISHED = "unexpected end of input"
_MESSAGE_CHARS = 300
# These are sought in a policy's JSON form.
_TOOL = re.compile(r'"type":"Tool","id":"([^"]*)"')
_EDIT = re.compile(r'"type":"(Action|Tool)","id":"edit"')
_BEYOND_DEPTH = re.compile(r'\{"Var":"context"\}(?!,"attr":"depth")')
_LAYER_CURE = (
    'Put @layer("tool") above a policy on an agent\'s tools, @layer("delegation") above one on '
    'who may delegate to whom, or @layer("user") above one on the originating user.'
)


class _Policy(msgspec.Struct):
    effect: Literal["permit", "forbid"]
    annotations: dict[str, str | None] = {}


class _Parsed(msgspec.Struct, rename="camel"):
    static_policies: dict[str, _Policy]


@functools.cache
def schema_of(layer: Layer, methods: tuple[str, ...]) -> cedarpy.Schema:
    text = "".join((_HERE / f"{name}.cedarschema").read_text() for name in ("entities", layer))
    if layer == "tool":
        text += _actions("served", SERVED_TOOLS, "Agent", "Tool")
    if layer == "user":
        text += _actions("served", SERVED_TOOLS, "User", "Project")
        text += _actions("method", methods, "User", "Project")
    return cedarpy.Schema.from_str(text)


def _actions(group: str, names: tuple[str, ...], principal: str, resource: str) -> str:
    applies = f"appliesTo {{ principal: {principal}, resource: {resource}, context: Call }}"
    return "".join(f'action "{name}" in [{group}] {applies};\n' for name in names)


def parse(statement: Statement) -> Rule:
    file, line, text = statement
    try:
        parsed = msgspec.json.decode(cedarpy.policies_to_json_str(text), type=_Parsed)
    except ValueError as error:
        cure = "End it with a semicolon." if str(error) == _UNFINISHED else "Mend its syntax."
        problem = f"does not parse: {one_line(str(error), _MESSAGE_CHARS)}"
        raise BrokenRule(file, line + _offset(text, str(error)), problem, cure) from None
    if not parsed.static_policies:
        raise BrokenRule(file, line, "is a template", "Name an entity in place of each slot.")
    (policy,) = parsed.static_policies.values()
    for layer in LAYERS:
        if policy.annotations.get("layer") == layer:
            reason = one_line(policy.annotations.get("reason") or "", _MESSAGE_CHARS)
            return Rule(file, line, text, layer, policy.effect, reason)
    raise BrokenRule(file, line, "does not say which of the three layers it is for", _LAYER_CURE)


def validate(rule: Rule, methods: tuple[str, ...]) -> None:
    result = cedarpy.validate_policies(rule.text, schema_of(rule.layer, methods))
    errors = sorted(each.error.removeprefix("for policy `policy0`, ") for each in result.errors)
    tree = cedarpy.policies_to_json_str(rule.text)
    for name in _TOOL.findall(tree):
        if name not in TOOLS:
            problem = f"names the tool `{one_line(name, 80)}`, which does not exist"
            raise BrokenRule(rule.file, rule.line, problem, suggest(name, TOOLS))
    # Behind a `has`, such a test is valid, and would quietly never hold.
    scope, _, conditions = tree.partition('"conditions":')
    is_futile = bool(_EDIT.search(scope) and _BEYOND_DEPTH.search(conditions))
    if result.validation_passed and not is_futile:
        return
    if all('context for Action::"edit"' in error for error in errors):
        raise BrokenRule(
            rule.file,
            rule.line,
            "cannot be enforced for `edit`, which is allowed or refused for a whole run",
            "Name the actions that it is for, without `edit`. To limit the paths that an agent "
            "changes, use --allow or a Prolog rule.",
        )
    # An unknown name also makes the policy fit no action, which says less.
    error = min(errors, key=lambda each: each.startswith("unable to find an applicable"))
    hint = "Name the actions that it is for, or compare" if "in context" in error else "Compare"
    raise BrokenRule(
        rule.file,
        rule.line,
        f"is not valid in the {rule.layer} layer: {one_line(error, _MESSAGE_CHARS)}",
        f"{hint} it with entities.cedarschema and {rule.layer}.cedarschema in {_HERE}.",
    )


def _offset(text: str, error: str) -> int:
    """How many lines into the policy the fault is: the first at which Cedar says the same."""
    if not error.startswith("unexpected token"):
        return 0
    lines = text.split("\n")
    return bisect.bisect_left(
        range(1, len(lines)), True, key=lambda count: _error("\n".join(lines[:count])) == error
    )


def _error(text: str) -> str | None:
    try:
        cedarpy.PolicySet.from_str(text)
    except ValueError as error:
        return str(error)
    return None
