import json
import tracemalloc

import pytest
from models.samples import CHAT, MESSAGES, RESPONSES, SAMPLES, TEXT, event

from orchestrata.models.meter import MAX_EVENT_BYTES, Meter
from orchestrata.models.rates import Tokens


def meter_of(dialect, *chunks, streamed=True):
    meter = Meter(dialect)
    meter.streamed = streamed
    for chunk in chunks:
        meter.feed(chunk)
    return meter


def count_whole(dialect, reply, seconds=0):
    meter = meter_of(dialect, json.dumps(reply).encode(), streamed=False)
    meter.finish()
    return meter.count(400, seconds)


@pytest.mark.parametrize("dialect", SAMPLES)
@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_the_count_is_the_same_wherever_the_stream_is_split(dialect, line_end):
    data = b"".join(SAMPLES[dialect].events).replace(b"\n", line_end)
    counts = {meter_of(dialect, data[:cut], data[cut:]).count(1, 0) for cut in range(len(data))}
    [(tokens, estimated)] = counts
    assert (tokens.uncached_input, tokens.cache_read, tokens.output) == (100, 40, 20)
    assert not estimated


def test_a_stream_that_is_cut_off_keeps_what_was_reported_and_estimates_the_rest():
    meter = meter_of("messages", *MESSAGES.events[:2])
    assert meter.count(9999, 0) == (Tokens(70, len(TEXT) // 4, 40, 20, 10), True)


def test_a_call_that_is_cut_off_pays_for_the_time_it_may_have_spent_reasoning():
    meter = meter_of("responses", RESPONSES.events[0])
    assert meter.count(400, 60) == (Tokens(100, 3000), True)


def test_a_running_count_is_not_taken_for_the_last():
    running = event({"choices": [], "usage": {"prompt_tokens": 9, "completion_tokens": 1}})
    assert meter_of("chat", running, CHAT.events[1]).count(400, 0) == (Tokens(9, 26), True)


@pytest.mark.parametrize(
    "usage",
    [
        None,
        {"prompt_tokens": 0, "completion_tokens": 0},
        {"prompt_tokens": 5, "completion_tokens": -900},
        {"prompt_tokens": "many"},
    ],
)
def test_usage_that_cannot_be_true_is_estimated(usage):
    tokens, estimated = count_whole("chat", CHAT.whole | {"usage": usage}, seconds=60)
    assert (tokens.input, estimated) == (100, True)
    assert len(TEXT) // 4 <= tokens.output < 100


def test_anthropics_compaction_is_added_to_the_count():
    counts = {"input_tokens": 10, "output_tokens": 2}
    compaction = {"type": "compaction", "input_tokens": 5000, "output_tokens": 300}
    usage = counts | {"iterations": [compaction, {"type": "message"} | counts]}
    assert count_whole("messages", {"usage": usage}) == (Tokens(5010, 302), False)


def test_an_attempt_that_another_model_took_over_is_added_to_the_count():
    counts = {"input_tokens": 400, "output_tokens": 200}
    declined = {"type": "message", "input_tokens": 500, "output_tokens": 30}
    usage = counts | {"iterations": [declined, {"type": "fallback_message"} | counts]}
    assert count_whole("messages", {"usage": usage}) == (Tokens(900, 230), False)


@pytest.mark.parametrize("name", ["cached_tokens", "prompt_cache_hit_tokens"])
def test_moonshots_and_deepseeks_cache_reads_are_counted_apart(name):
    usage = {"prompt_tokens": 900, "completion_tokens": 20, name: 800}
    assert count_whole("chat", {"usage": usage}) == (Tokens(100, 20, 800), False)


def test_openais_cache_writes_are_a_part_of_its_input():
    details = {"cached_tokens": 40, "cache_write_tokens": 30}
    usage = {"input_tokens": 140, "output_tokens": 20, "input_tokens_details": details}
    assert count_whole("responses", {"usage": usage}) == (Tokens(70, 20, 40, 30), False)


def test_thoughts_that_only_the_total_counts_are_output():
    usage = {"prompt_tokens": 700, "completion_tokens": 100, "total_tokens": 1700}
    assert count_whole("chat", {"usage": usage}) == (Tokens(700, 1000), False)


def test_an_endless_line_takes_bounded_memory_and_does_not_hide_what_follows():
    meter = meter_of("chat", b"data: ")
    tracemalloc.start()
    for _ in range(64):
        meter.feed(b"x" * (MAX_EVENT_BYTES // 16))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    meter.feed(b"\n\n" + b"".join(CHAT.events))
    assert peak < 2 * MAX_EVENT_BYTES
    assert meter.count(1, 0) == (Tokens(100, 20, 40), False)
