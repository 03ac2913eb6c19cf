"""Methods that check the user's and the project's policy, and explain it. They change nothing."""

import re
from pathlib import Path
from typing import Literal

import msgspec
from msgspec.structs import replace

from orchestrata.config.agents import choose_agent, resolved_agent
from orchestrata.config.load import Configuration
from orchestrata.config.spelling import suggest
from orchestrata.config.tools import TOOLS
from orchestrata.domain import policy as rq
from orchestrata.domain.errors import UsageError
from orchestrata.domain.requests import Params
from orchestrata.domain.threads import off_loop
from orchestrata.kernel.permissions.policies import actor
from orchestrata.policy.cedar.requests import CONTAINED, Actor, Needs, Request, Ruling
from orchestrata.policy.cedar.rulebook import digest_of, rules_of, sources
from orchestrata.policy.gates import rule_files
from orchestrata.policy.sources import BrokenRule, files_in
from orchestrata.server.caller import Caller
from orchestrata.server.methods.table import TABLE

_DECISIONS: dict[Needs, Literal["allowed", "needs_approval", "needs_second_factor", "denied"]] = {
    Needs.NOTHING: "allowed",
    Needs.APPROVAL: "needs_approval",
    Needs.SECOND_FACTOR: "needs_second_factor",
    Needs.REFUSED: "denied",
}


@TABLE.add("policy.check", token="read")
async def check(caller: Caller, params: Params) -> list[rq.PolicyFile]:
    """Each file, with its first problem."""
    own, *project = caller.policies.folders
    checked = [await _cedar(caller, file, None) for file in files_in(".cedar", own)]
    trusted = caller.ledger.trust(caller.policies.root).digests
    checked += [await _cedar(caller, file, trusted) for file in files_in(".cedar", *project)]
    for folder in caller.policies.folders:
        checked += await _prolog(caller, rule_files(folder))
    return checked


async def _cedar(caller: Caller, file: Path, trusted: tuple[str, ...] | None) -> rq.PolicyFile:
    try:
        rules = await off_loop(rules_of, sources([file]), caller.kernel.services.rulebooks.methods)
    except BrokenRule as broken:
        return rq.PolicyFile(str(file), str(broken))
    permits = [rule for rule in rules if rule.effect == "permit" and trusted is not None]
    waiting = (rule.line for rule in permits if digest_of(rule) not in (trusted or ()))
    named = {name for rule in rules for name in re.findall(r'Agent::"([^"]*)"', rule.text)}
    unknown = sorted(named - caller.policies.agents().keys()) if named else ()
    return rq.PolicyFile(str(file), untrusted=tuple(waiting), unknown_agents=tuple(unknown))


async def _prolog(caller: Caller, files: list[Path]) -> list[rq.PolicyFile]:
    """The files of a folder share their predicates, so they are compiled together."""
    if files and (refusals := await caller.kernel.services.gates(caller.env).check(files)):
        at_fault = next((file for file in files if str(file) in refusals[0]), files[0].parent)
        return [rq.PolicyFile(str(at_fault), refusals[0])]
    return [rq.PolicyFile(str(file)) for file in files]


@TABLE.add("policy.explain", token="read")
async def explain(caller: Caller, params: rq.Explain) -> rq.Explanation:
    policies, methods = caller.policies, caller.kernel.services.rulebooks.methods
    action = params.action
    if action not in (*TOOLS, *methods):
        raise UsageError(f"No policy governs `{action}`.", suggest(action, (*TOOLS, *methods)))
    if (action == "delegate") != (params.target is not None):
        raise UsageError("--to goes with `delegate`.", "Give both, or neither.")
    if action in methods and params.agents:
        raise UsageError(f"Only the user can call `{action}`.", "Drop --agent.")
    detail = params.detail
    if detail and action not in CONTAINED:
        detail = _as_called(caller, action, detail)
    request = Request(action=action, user=policies.user(), project=policies.project, detail=detail)
    if action in TOOLS:
        request = _by_agents(caller, policies.configuration(), request, params)
    rulebook = await policies.rulebook()
    decision = (await off_loop(rulebook.layers)).decide(request)
    needs = (
        Needs.NOTHING if action in methods and decision.needs is Needs.APPROVAL else decision.needs
    )
    notices = [
        f"The permit in {r.place}, waits for `orchestrata trust`." for r in rulebook.withheld
    ]
    return rq.Explanation(_DECISIONS[needs], tuple(map(_answer, decision.rulings)), tuple(notices))


def _as_called(caller: Caller, action: str, arguments: str) -> str:
    """A policy sees a call's arguments in one form, however they were written."""
    try:
        given = msgspec.json.decode(arguments)
    except (msgspec.DecodeError, RecursionError) as error:
        raise UsageError(
            f"The arguments cannot be read: {error}.", 'Give them as JSON, such as {"key": "k"}.'
        ) from None
    registry = caller.kernel.services.tools if action in TOOLS else TABLE
    return msgspec.json.encode(registry.parse(action, given)).decode()


def _by_agents(
    caller: Caller, configuration: Configuration, request: Request, params: rq.Explain
) -> Request:
    logins = caller.kernel.services.lender.logins
    names = params.agents or (choose_agent(configuration, None, caller.env, logins).name,)
    chain: list[Actor] = []
    tools: tuple[str, ...] = TOOLS
    for name in (*names, *([] if params.target is None else [params.target])):
        chain.append(each := actor(name, resolved_agent(configuration, name, caller.env), tools))
        tools = each.facts.tools if each.facts else ()
    if params.target is None:
        return replace(request, agents=tuple(chain))
    target = actor(params.target, configuration.settings.agents[params.target])
    return replace(request, agents=tuple(chain[:-1]), target=target, tools=tools)


def _answer(ruling: Ruling) -> rq.LayerAnswer:
    rules = tuple(rq.Cited(r.file, r.line, r.effect, r.text) for r in ruling.rules)
    return rq.LayerAnswer(ruling.layer, ruling.principal, ruling.allowed, ruling.why, rules)
