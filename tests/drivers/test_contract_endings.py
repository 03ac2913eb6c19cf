"""The contract for turns that meet a failure, a question or a kill."""

import asyncio
import json
from pathlib import Path

import pytest
from drivers.bench import ANSWER, OWN_PROGRAMS

from orchestrata.config.harnesses import HARNESSES
from orchestrata.config.launch import MODEL_RETRIES
from orchestrata.domain.events import Progress
from orchestrata.drivers.base import ConversationLost, Reply
from orchestrata.sandbox.process import Stopped
from support.model import Ask, Fail, Hang, Say, Shell
from support.user import installed

NAMED_MODELS = {"claude": "claude-sonnet-4-5", "codex": "a-local-model"}
# A provider other than the default one, where a harness speaks more than one API.
OTHER_PROVIDERS = {"opencode": "openai", "kilo": "openai", "kimi": "anthropic"}


async def test_a_refused_call_of_the_configured_model_is_a_failure(agent):
    agent.provider = OTHER_PROVIDERS.get(agent.kind, agent.provider)
    name = NAMED_MODELS.get(agent.kind, "any")

    outcome = await agent.run(Fail(400, "Out of credit."), Say("Never reached."), model=name)

    assert outcome.reply.failure
    assert agent.kind in OWN_PROGRAMS or "Out of credit." in outcome.reply.failure
    assert outcome.reply.breach is None
    assert {request.model for request in outcome.model.requests} == {name}


async def test_an_exhausted_quota_is_a_failure(quick):
    outcome = await quick.run(Fail(429, "You exceeded your quota."), Say("Never reached."))

    assert "quota" in outcome.reply.failure.lower()
    assert len(outcome.model.requests) <= MODEL_RETRIES + 1


async def test_a_server_error_is_retried_a_few_times(quick):
    outcome = await quick.run(Fail(500), Say("Never reached."))

    assert outcome.reply.failure
    assert len(outcome.model.requests) == MODEL_RETRIES + 1


@pytest.mark.parametrize("error", [Fail(429, times=1, retry_after=1), Fail(500, times=1)])
async def test_a_passing_error_is_reported_and_survived(quick, error):
    outcome = await quick.run(error, Say("Recovered."))

    assert outcome.reply == Reply(summary="Recovered.")
    assert len(outcome.of(Progress)) == 2


async def test_a_conversation_that_was_never_saved_is_lost(resuming):
    with pytest.raises(ConversationLost):
        await resuming.run(conversation="0b1c2d3e-4f50-4617-8283-949596979899", follow_up="Go on.")

    assert resuming.latest.model.requests == []


async def test_a_killed_turn_is_resumed_or_known_to_be_lost(resuming):
    stop = asyncio.get_running_loop().create_future()
    running = asyncio.create_task(
        resuming.run(Shell("true"), Hang(), prompt="Task one.", stop=stop)
    )
    await asyncio.sleep(0)
    while not resuming.latest.model.hanging and not running.done():
        await asyncio.sleep(0.01)
    stop.set_result("Cancelled.")
    with pytest.raises(Stopped):
        await running
    conversation = resuming.latest.conversation
    assert conversation

    try:
        outcome = await resuming.run(Say("Back."), conversation=conversation, follow_up="Go on.")
    except ConversationLost:
        outcome = await resuming.run(Say("Back."), prompt="Task one.")

    assert outcome.reply == Reply(summary="Back.")
    assert "Task one." in outcome.heard


@pytest.mark.parametrize("named", [False, True], ids=["default model", "named model"])
async def test_a_questions_answer_is_the_result_of_its_call(quick, named):
    model = NAMED_MODELS[quick.kind] if named else None
    outcome = await quick.run(Ask("Which zone?", ("UTC", "Local")), Say("Thanks."), model=model)

    assert (outcome.asked, outcome.reply) == (["Which zone?\n- UTC\n- Local"], Reply("Thanks."))
    assert ANSWER in outcome.model.requests[1].text
    # The question tool of Codex's own models does not wait.
    assert outcome.used == (["ask_human"] if (quick.kind, named) == ("codex", False) else [])


@pytest.mark.parametrize("kind", HARNESSES)
def test_the_version_that_we_call_tested_is_the_installed_one(kind):
    folder = Path(installed(kind)).parents[1] / HARNESSES[kind].package
    assert json.loads((folder / "package.json").read_text())["version"] == HARNESSES[kind].tested
