"""The three policy sets, evaluated apart. All must allow, and an error is a refusal."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import cedarpy
import msgspec
from msgspec.structs import asdict, replace

from orchestrata.config.tools import TOOLS
from orchestrata.domain.text import encodable, one_line
from orchestrata.policy.cedar.extremes import extreme
from orchestrata.policy.cedar.parsing import schema_of
from orchestrata.policy.cedar.requests import (
    CONTAINED,
    LAYERS,
    Actor,
    Decision,
    Layer,
    Needs,
    Request,
    Rule,
    Ruling,
)

_Sets = Mapping[Layer, cedarpy.PolicySet]

_OFFERS = (Needs.NOTHING, Needs.APPROVAL, Needs.SECOND_FACTOR)
_FAILED = re.compile(r"error while evaluating policy `policy(\d+)`: (.*)", re.DOTALL)
_ERROR_CHARS = 300
_UNEXPLAINED = {"permit": "A policy permits it.", "forbid": "A policy restricts it."}


class _Entity(NamedTuple):
    """`attributes` is None for an agent, a tool or a user that does not exist."""

    type: str
    id: str
    attributes: dict[str, Any] | None

    @property
    def uid(self) -> dict[str, str]:
        return {"type": self.type, "id": encodable(self.id)}


class _Question(NamedTuple):
    layer: Layer
    principal: _Entity
    action: str
    resource: _Entity
    facts: dict[str, Any]

    def context(self, given: Needs) -> dict[str, Any]:
        if self.action == "edit":
            return self.facts
        return self.facts | {"approved": given > Needs.NOTHING, "mfa": given > Needs.APPROVAL}

    def entities(self) -> str:
        known = {e[:2]: e for e in (self.resource, self.principal) if e.attributes is not None}
        return _json([{"uid": e.uid, "attrs": e.attributes, "parents": []} for e in known.values()])


class Layers:
    def __init__(self, rules: Sequence[Rule], methods: tuple[str, ...]) -> None:
        self._rules = {layer: [rule for rule in rules if rule.layer == layer] for layer in LAYERS}
        self._schemas = {layer: schema_of(layer, methods) for layer in LAYERS}
        self._sets = {
            layer: cedarpy.PolicySet.from_str("\n".join(rule.text for rule in self._rules[layer]))
            for layer in LAYERS
        }
        self._extremes = [
            {layer: extreme(self._rules[layer], lenient) for layer in LAYERS}
            for lenient in (False, True)
        ]

    def decide(self, request: Request) -> Decision:
        """Ask with no approval, then with one, then with a code as well, until it is allowed."""
        questions = list(_questions(request))
        tried: list[tuple[Ruling, ...]] = []
        for given in _OFFERS:
            rulings = tuple(self._ask(question, given, self._sets) for question in questions)
            if all(ruling.allowed for ruling in rulings):
                return Decision(given, tried[-1] if tried else rulings)
            if any(ruling.broken for ruling in rulings):
                return Decision(Needs.REFUSED, rulings)
            tried.append(rulings)
        return Decision(Needs.REFUSED, _standing(*tried[-2:]))

    def for_every_command(self, request: Request) -> Literal["free", "each", "none"]:
        strictest, most_lenient = self._extremes
        questions = list(_questions(request))

        def allows(sets: _Sets, given: Needs) -> bool:
            return all(self._ask(each, given, sets).allowed for each in questions)

        if allows(strictest, Needs.NOTHING):
            return "free"
        return "each" if any(allows(most_lenient, given) for given in _OFFERS) else "none"

    def _ask(self, question: _Question, given: Needs, sets: _Sets) -> Ruling:
        layer, name, rules = question.layer, question.principal.id, self._rules[question.layer]
        request = {
            "principal": question.principal.uid,
            "action": {"type": "Action", "id": question.action},
            "resource": question.resource.uid,
            "context": _json(question.context(given)),
        }
        result = cedarpy.is_authorized(
            request, sets[layer], question.entities(), self._schemas[layer]
        )
        # Cedar skips a policy that fails, and may then allow.
        for error in sorted(result.diagnostics.errors):
            if failed := _FAILED.match(error):
                rule, said = rules[int(failed[1])], one_line(failed[2], _ERROR_CHARS)
                why = f"The policy in {rule.place}, failed: {said}."
                return Ruling(layer, name, False, (rule,), why, broken=True)
            why = f"The {layer} layer cannot judge this: {one_line(error, _ERROR_CHARS)}."
            return Ruling(layer, name, False, (), why, broken=True)
        numbers = sorted(int(each.removeprefix("policy")) for each in result.diagnostics.reasons)
        deciding = tuple(rules[number] for number in numbers)
        why = _said(deciding) if deciding else _unpermitted(question, rules)
        return Ruling(layer, name, result.allowed, deciding, why)


def _questions(request: Request) -> Iterator[_Question]:
    """Every agent of the chain must be allowed the tool, so delegating gets round no policy."""
    action, detail = request.action, encodable(request.detail)
    facts: dict[str, Any] = {"depth": len(request.agents)}
    if action != "edit":
        facts["command" if action == "shell" else "arguments"] = detail
    tool = {"name": action, "namespace": "default", "contained": action in CONTAINED}
    resource = _Entity("Tool", action, tool if action in TOOLS else None)
    for agent in request.agents:
        yield _Question("tool", _agent(agent), action, resource, facts)
    if request.target:
        child = facts | {"depth": len(request.agents) + 1, "tools": request.tools}
        parent = _agent(request.agents[-1])
        yield _Question("delegation", parent, action, _agent(request.target), child)
    user = _Entity("User", "", None)
    if known := request.user:
        user = _Entity("User", known.name, {"role": known.role, "enrolled": known.enrolled})
    yield _Question("user", user, action, _Entity("Project", request.project, {}), facts)


def _agent(actor: Actor) -> _Entity:
    return _Entity("Agent", actor.name, asdict(actor.facts) if actor.facts else None)


def _standing(approved: tuple[Ruling, ...], with_code: tuple[Ruling, ...]) -> tuple[Ruling, ...]:
    """The refusals that no person can lift, without those that only the offer of a code raised."""
    if not any(not a.allowed and not b.allowed for a, b in zip(approved, with_code, strict=True)):
        return with_code
    standing = []
    for before, after in zip(approved, with_code, strict=True):
        if not after.allowed and (both := tuple(r for r in after.rules if r in before.rules)):
            after = replace(after, rules=both, why=_said(both))
        standing.append(before if before.allowed else after)
    return tuple(standing)


def _said(rules: Sequence[Rule]) -> str:
    return " ".join(f"{rule.reason or _UNEXPLAINED[rule.effect]} ({rule.place})" for rule in rules)


def _unpermitted(question: _Question, rules: Sequence[Rule]) -> str:
    for entity in (question.principal, question.resource):
        if entity.attributes is None:
            return f"There is no {entity.type.lower()} `{entity.id}`."
    facts = (question.principal.attributes or {}).items()
    has = ", ".join(f"{key} {value}" for key, value in facts if key != "tools")
    first = [rule for rule in rules if rule.effect == "permit"][:1]
    return f"No policy permits it for `{question.principal.id}`, with {has}. {_said(first)}".strip()


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()
