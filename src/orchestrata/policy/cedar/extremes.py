"""A policy set as it would treat the worst command, or the best, whatever that may be.

If even the worst is allowed, or even the best refused, no command needs to be looked at.
"""

import json
import re
from collections.abc import Sequence
from typing import Any

import cedarpy

from orchestrata.policy.cedar.requests import Rule

# The context as a whole holds the command too.
_READS_COMMAND = re.compile(r'\{"Var": "context"\}(?!, "attr": "(?!command"))')


def extreme(rules: Sequence[Rule], lenient: bool) -> cedarpy.PolicySet:
    """The policies keep their numbers."""
    return cedarpy.PolicySet.from_str("\n".join(_bounded(rule, lenient) for rule in rules))


def _bounded(rule: Rule, lenient: bool) -> str:
    parsed = json.loads(cedarpy.policies_to_json_str(rule.text))
    (policy,) = parsed["staticPolicies"].values()
    if not _reads_command(policy["conditions"]):
        return rule.text
    matches = lenient == (rule.effect == "permit")
    for condition in policy["conditions"]:
        condition["body"] = _assume(condition["body"], matches == (condition["kind"] == "when"))
    try:
        return cedarpy.policies_from_json_str(json.dumps(parsed))
    except ValueError:
        # Cedar reads JSON only 128 levels deep. Its scope is a bound too, if a looser one.
        policy["conditions"] = [{"kind": "when", "body": {"Value": matches}}]
        return cedarpy.policies_from_json_str(json.dumps(parsed))


def _assume(test: dict[str, Any], outcome: bool) -> dict[str, Any]:
    """With each test of the command replaced by whatever brings the whole nearer that outcome."""
    ((operator, operands),) = test.items()
    if operator in ("&&", "||"):
        left, right = _assume(operands["left"], outcome), _assume(operands["right"], outcome)
        return left if left == right else {operator: {"left": left, "right": right}}
    if operator == "!":
        return {"!": {"arg": _assume(operands["arg"], not outcome)}}
    return {"Value": outcome} if _reads_command(test) else test


def _reads_command(tree: object) -> bool:
    return bool(_READS_COMMAND.search(json.dumps(tree)))
