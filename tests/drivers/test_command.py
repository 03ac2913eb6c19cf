"""The `command` driver, on shell scripts."""

from orchestrata.domain.events import Progress
from orchestrata.drivers.base import Reply
from orchestrata.drivers.command import MAX_ANSWER_BYTES


async def run_script(bench, script, **fields):
    bench.command = ("sh", "-c", script)
    return await bench.run(**fields)


async def test_output_lines_are_events_and_the_answer(command):
    outcome = await run_script(command, r"printf 'one\n\n  two\377'; echo aside >&2")

    assert outcome.events == [Progress("one"), Progress("  two\ufffd")]
    assert outcome.reply == Reply(summary="one\n\n  two\ufffd")


async def test_every_attempt_gets_the_whole_prompt(command):
    outcome = await run_script(command, "cat", prompt="Whole.", follow_up="Part.", conversation="c")

    assert outcome.reply.summary == "Whole."
    assert outcome.conversation is None


async def test_a_nonzero_exit_is_a_failure(command):
    outcome = await run_script(command, "echo All done.; exit 7")

    assert outcome.reply == Reply("All done.", failure="The agent's command exited with status 7.")


async def test_the_answer_is_the_end_of_a_long_output(command):
    outcome = await run_script(command, "seq 50000")

    assert len(outcome.events) == 50_000
    assert outcome.reply.summary.endswith("49999\n50000")
    assert MAX_ANSWER_BYTES - 10 < len(outcome.reply.summary) <= MAX_ANSWER_BYTES


async def test_a_command_need_not_read_its_prompt(command):
    outcome = await run_script(command, "echo Ignored.", prompt="x" * 1_000_000)

    assert outcome.reply == Reply(summary="Ignored.")


async def test_a_child_that_keeps_the_output_open_does_not_hold_up_the_end(command):
    outcome = await run_script(command, "sleep 600 & echo Started.")

    assert outcome.reply == Reply(summary="Started.")
