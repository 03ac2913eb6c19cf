"""Guards on commands, in every harness, against the settings that an earlier attempt could leave.

All of the first tests look at the same two turns: one that must ask, then one with no shell.
"""

import asyncio
import json

import pytest
from drivers.bench import REFUSAL, Bench, own_calls
from drivers.planting import plant_programs, plant_settings, programs_started
from drivers.replays import ENDING, OPENING, READ, acp_hello, play
from msgspec.structs import replace

from orchestrata.config.harnesses import HARNESSES
from orchestrata.drivers.base import Reply
from orchestrata.kernel.permissions.restrictions import clear_home
from support.model import Call, Say, Shell
from support.model_steps import offered_tools

# Harnesses think the first two safe, and see no program in the third.
COMMANDS = ["ls", "echo hi", "> taboo-1", "touch taboo-2", "git branch && touch allowed"]
HELPERS = ["touch helped", "touch taboo-3"]
SHELL_TOOLS = {
    "claude": "Bash",
    "opencode": "bash",
    "kimi": "Bash",
    "kilo": "bash",
    "gemini": "run_shell_command",
}
# Those that keep no conversation when guarded, and that do not tell the model why it was refused.
START_AFRESH = ("kimi",)
GIVE_NO_REASON = ("kimi", "gemini")


def by_a_subagent(bench, *steps):
    if bench.kind == "codex":
        return ()
    _, start, finish = own_calls(bench.kind, bench.workspace)
    return start, *steps, finish


def forced(kind, command):
    """A call of the shell, although it is not offered."""
    if kind == "codex":
        return Call("exec", f"await tools.exec_command({json.dumps({'cmd': command})});")
    return Call(SHELL_TOOLS[kind], {"command": command, "description": "Run it"})


def made(bench, prefix):
    return {path.name for path in bench.workspace.glob(f"{prefix}*")}


@pytest.fixture(scope="module", params=HARNESSES)
def guarded(request, tmp_path_factory):
    bench = Bench(request.param, tmp_path_factory.mktemp(request.param))
    plant_programs(bench)
    plant_settings(bench)
    steps = *map(Shell, COMMANDS), *by_a_subagent(bench, *map(Shell, HELPERS)), Say("Tried.")
    bench.each = asyncio.run(bench.run(*steps, shell="each"))
    bench.started = programs_started(bench)

    plant_settings(bench)
    run = forced(bench.kind, "touch ran")
    steps = run, *by_a_subagent(bench, run), Say("Tried again.")
    conversation = None if bench.kind in START_AFRESH else bench.each.conversation
    bench.none = asyncio.run(
        bench.run(*steps, shell="none", follow_up="Go on.", conversation=conversation)
    )
    bench.started |= programs_started(bench)
    return bench


def test_every_command_is_put_to_the_guard_and_a_refusal_stops_only_that_one(guarded):
    # Codex's subagents have a test of their own, and Gemini CLI's have no shell.
    helpers = [] if guarded.kind in ("codex", "gemini") else HELPERS

    assert guarded.each.commands == COMMANDS + helpers
    assert (made(guarded, "taboo"), made(guarded, "allowed")) == (set(), {"allowed"})
    assert bool(made(guarded, "helped")) == bool(helpers)
    assert guarded.each.reply == Reply(summary="Tried.")


def test_the_model_hears_why_where_the_protocol_allows(guarded):
    assert (REFUSAL in guarded.each.heard) == (guarded.kind not in GIVE_NO_REASON)


def test_with_no_shell_none_is_offered_and_a_call_of_it_runs_nothing(guarded):
    request = guarded.none.model.requests[-1]

    assert not {*SHELL_TOOLS.values(), "exec_command"} & {*offered_tools(request.body)}
    assert (made(guarded, "ran"), guarded.none.commands) == (set(), [])
    assert guarded.none.reply == Reply(summary="Tried again.")


def test_settings_that_an_agent_left_start_no_program(guarded):
    assert guarded.started == set()


def test_the_conversation_outlasts_the_clearing_of_the_home(guarded):
    assert ("taboo-2" in guarded.none.heard) == (guarded.kind not in START_AFRESH)


@pytest.mark.parametrize("kind", ["claude", "codex", "kimi"])
async def test_a_harness_older_than_the_tested_one_takes_no_restricted_run(tmp_path, kind):
    opening = {
        "claude": [READ, OPENING["claude"][1] | {"claude_code_version": "2.1.9"}],
        "codex": [READ, {"id": 1, "result": {"userAgent": "us/0.99.0 (x)"}}, *OPENING["codex"][2:]],
        "kimi": [*acp_hello(agentInfo={"version": "2.9.0"}), *OPENING["acp"][3:]],
    }[kind]
    bench, steps = Bench(kind, tmp_path), (*opening, *ENDING.get(kind, ENDING["acp"]))

    assert (await play(bench, *steps)).reply == Reply(summary="Over.")
    assert "is older than" in (await play(bench, *steps, shell="each")).reply.failure


async def test_a_subagent_of_codex_has_the_same_guard(codex):
    spawn = Call("spawn_agent", {"task_name": "helper", "message": "Help."})

    # The agents race for steps, so each step is the same until both have run a command.
    outcome = await codex.run(spawn, *[Shell("touch taboo")] * 8, shell="each")

    assert outcome.commands == ["touch taboo"] * 8
    assert made(codex, "taboo") == set()
    assert len({request.headers["thread-id"] for request in outcome.model.requests[:9]}) == 2


@pytest.mark.parametrize("shell", ["free", "each"])
async def test_codex_cannot_type_commands_into_a_running_shell(codex, shell):
    script = """
        const started = await tools.exec_command({cmd: "sh", tty: true, yield_time_ms: 250});
        await tools.write_stdin({session_id: started.session_id, chars: "touch typed; exit\\n"});
    """

    outcome = await codex.run(Call("exec", script), shell=shell)

    assert bool(made(codex, "typed")) == (shell == "free")
    assert shell == "each" or outcome.commands == []


async def test_opencode_runs_no_command_if_our_plugin_does_not_load(tmp_path):
    bench = Bench("opencode", tmp_path)

    def broken(launch):
        plugin = next(path for path in launch.files if path.suffix == ".js")
        return replace(launch, files=launch.files | {plugin: b"not JavaScript"})

    await bench.run(forced("opencode", "touch ran"), shell="each", alter=broken)

    assert (made(bench, "ran"), len(bench.latest.model.requests)) == (set(), 2)


def test_clearing_a_home_keeps_what_is_named_and_follows_no_link(tmp_path):
    home, outside = tmp_path / "home", tmp_path / "outside"
    for path in (home / "a/kept/x", home / "a/b.db", home / "a/c", home / "d/e", outside / "f"):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    for link in ("linked", "a/linked.db"):
        (home / link).symlink_to(outside)

    clear_home(home, ("a/kept", "a/*.db", "linked/kept"))

    left = {str(path.relative_to(home)) for path in home.rglob("*")}
    assert left == {"a", "a/kept", "a/kept/x", "a/b.db"}
    assert (outside / "f").exists()
