import asyncio
import itertools
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrata.models.compaction.compactor import HEADING, Compactor, TooLarge
from orchestrata.models.compaction.messages import size

OPENING = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Fix it."}]


class Summariser:
    def __init__(self, answer="They talked."):
        self.answer = answer
        self.asked = []

    async def __call__(self, text, tokens):
        self.asked.append(text)
        return self.answer


def tool_turn(name, *results, arguments="{}"):
    ids = [f"{name}-{number}" for number in range(len(results))]
    calls = [{"id": each, "function": {"name": "read", "arguments": arguments}} for each in ids]
    answers = zip(ids, results, strict=True)
    return [
        {"role": "assistant", "content": None, "tool_calls": calls},
        *({"role": "tool", "tool_call_id": each, "content": text} for each, text in answers),
    ]


def talk(number):
    return [
        {"role": "assistant", "content": f"answer {number} " + "said " * 200},
        {"role": "user", "content": f"question {number}"},
    ]


texts = st.builds(lambda text, times: text * times, st.text(max_size=9), st.integers(1, 900))
IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}


@st.composite
def conversations(draw):
    messages = [
        {"role": "system", "content": draw(texts)},
        {"role": "user", "content": draw(texts)},
    ]
    for number, kind in enumerate(draw(st.lists(st.integers(0, 4), min_size=1, max_size=15))):
        if kind < 2:
            results = draw(st.lists(texts, min_size=1, max_size=3))
            call, *rest = tool_turn(number, *results, arguments=json.dumps({"a": draw(texts)}))
            messages += [call, *[{"role": "user", "content": "Hurry."}] * kind, *rest]
        elif kind == 2:
            parts = [{"type": "text", "text": draw(texts)}, IMAGE]
            messages.append({"role": "user", "content": parts})
        else:
            messages.append({"role": ("user", "assistant")[kind - 3], "content": draw(texts)})
    return messages


@settings(derandomize=True, database=None, deadline=None, max_examples=80)
@given(conversations(), st.integers(1000, 9000), st.none() | texts)
def test_it_fits_the_window_and_no_call_is_parted_from_its_result(messages, window, answer):
    untouched = json.dumps(messages)
    fitted = asyncio.run(Compactor().fit(messages, window, Summariser(answer), beside=100))
    assert size(fitted) + 100 <= 0.9 * window
    assert (fitted == messages) == (size(messages) + 100 <= int(0.9 * window))
    calls = [call for message in fitted for call in message.get("tool_calls", ())]
    assert [call["id"] for call in calls] == [
        m["tool_call_id"] for m in fitted if m["role"] == "tool"
    ]
    assert all(isinstance(json.loads(call["function"]["arguments"]), dict) for call in calls)
    assert fitted[-1]["role"] == messages[-1]["role"]
    assert json.dumps(messages) == untouched


async def test_first_older_turns_are_summarised_without_a_model_and_the_last_stay_whole():
    turns = [tool_turn(number, f"file {number} " + "line " * 1000) for number in range(8)]
    messages, summariser = OPENING + [each for turn in turns for each in turn], Summariser()
    system, first, *last = await Compactor().fit(messages, 10_000, summariser)
    assert system == OPENING[0] and last == turns[-2] + turns[-1]
    assert first["content"].startswith(f"Fix it.\n\n{HEADING}\nCall of read: {{}}\nResult: file 0")
    assert "file 5" in first["content"] and not summariser.asked


async def test_then_a_model_condenses_the_summary_and_is_not_asked_again_on_every_call():
    compactor, summariser, messages, sent = Compactor(), Summariser(), list(OPENING), []
    for number in range(60):
        messages += talk(number)
        sent.append(await compactor.fit(json.loads(json.dumps(messages)), 8000, summariser))
        assert sent[-1][-2:] == talk(number)
    first, second, *_ = summariser.asked
    assert "answer 0" in first and second.startswith("They talked.") and "answer 0" not in second
    rewritten = [now for was, now in itertools.pairwise(sent) if now[: len(was)] != was]
    assert len(rewritten) == len(summariser.asked) <= 3
    assert "They talked." in str(sent[-1])


async def test_a_summary_is_never_lent_to_another_conversation():
    compactor, turns = Compactor(), [each for number in range(40) for each in talk(number)]
    await compactor.fit(OPENING + turns, 8000, Summariser("Mine."))
    other = [OPENING[0], {"role": "user", "content": "Break it."}, *turns]
    assert "Mine." not in str(await compactor.fit(other, 8000, Summariser()))


async def test_last_the_middle_is_cut_out_and_turns_still_alternate():
    messages = OPENING + [each for number in range(40) for each in talk(number)]
    messages[-1] = {"role": "user", "content": "start " + "long " * 20_000 + "end"}
    _, _, summary, last = await Compactor().fit(messages, 8000, Summariser(None))
    assert summary["role"] == "assistant"
    for message, start, end in ((summary, "answer 0", "said"), (last, "start", "end")):
        front, back = message["content"].split("characters left out")
        assert start in front and back.strip().endswith(end)


@pytest.mark.parametrize("beside", [895, 5000])
async def test_tools_that_fill_the_window_are_an_error(beside):
    with pytest.raises(TooLarge, match="1,000 tokens"):
        await Compactor().fit(OPENING, 1000, Summariser(), beside=beside)
