"""The same intent on every kind of agent, through the real CLI, against a scripted model."""

import contextlib
import os
import uuid
from pathlib import Path

import pytest
from drivers.bench import PROGRAMS, PYTHON

from orchestrata.config.harnesses import HARNESSES
from support import leaks
from support.model import Ask, Say, ScriptedModel, Shell, Use
from support.user import eventually, processes_with

KEY = "the-real-key-0123456789"
FIXED = "grep -q fixed a.txt"
KIMI_BY_HAND = (
    "KIMI_MODEL_NAME=any KIMI_MODEL_API_KEY=none KIMI_MODEL_PROVIDER_TYPE=openai "
    'KIMI_MODEL_BASE_URL="$ORCHESTRATA_MODEL_URL" exec kimi acp'
)
OWN_COMMANDS = {
    "command": [PYTHON, str(PROGRAMS / "model_agent.py")],
    "acp": ["sh", "-c", KIMI_BY_HAND],
}
# The variable that moves each harness's folder, and the user's instruction file in it.
USERS_FILE = {
    "claude": ("CLAUDE_CONFIG_DIR", "CLAUDE.md"),
    "codex": ("CODEX_HOME", "AGENTS.md"),
    "opencode": ("XDG_CONFIG_HOME", "opencode/AGENTS.md"),
    "kimi": ("KIMI_CODE_HOME", "AGENTS.md"),
    "kilo": ("XDG_CONFIG_HOME", "kilo/AGENTS.md"),
    "gemini": ("GEMINI_CLI_HOME", ".gemini/GEMINI.md"),
}
ATTEMPT = (
    *("running", "tool_call", "tool_result", "tool_call", "tool_result", "stage_progress"),
    *("artifact", "proposal", "check", "verdict"),
)

every_kind = pytest.mark.parametrize("kind", [*HARNESSES, *OWN_COMMANDS])


def hire(user, kind, model):
    user.harness(kind if kind in HARNESSES else "kimi", model)
    if kind in HARNESSES:
        variable, name = USERS_FILE[kind]
        user.env[variable] = str(user.home / "moved")
        user.write({f"../moved/{name}": "Never mention the otter.\n"})
    else:
        agent = {"kind": kind, "command": OWN_COMMANDS[kind], "provider": "moonshot"}
        user.configure(agents={"mine": agent})


def processes_in(namespace):
    """The live ones. While its descriptor is open, no other namespace can take its number."""
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            is_inside = os.path.samestat(os.stat(folder / "ns/pid"), os.fstat(namespace))
            if is_inside and (folder / "cmdline").read_bytes():
                found.append(folder.name)
    return found


@every_kind
def test_a_change_is_proven_with_no_key_inside_and_exact_metering(user, kind):
    user.commit({"AGENTS.md": "Always mention the heron.\n"})
    look = "env > ~/seen; cat /proc/*/environ /proc/*/cmdline | tr '\\0' '\\n' >> ~/seen"
    has_tools = kind != "command"
    # Claude Code has a token of its own, and a change that added it would be held.
    copy = "grep -av MESSAGING_TOKEN= ~/seen > seen.txt"
    leaks.plant(user)
    # Gemini CLI adds this to the schema of every tool.
    its_own = {"wait_for_previous": True} if kind == "gemini" else {}
    steps = [
        *[Use("memory_upsert", {"key": "bird", "value": "A crane."})] * has_tools,
        Shell(f"{look}; {leaks.PRINT}; {copy}"),
        Say(f"All done. {leaks.REPEATED if has_tools else leaks.IN_TEXT}", size=7),
        *[Use("memory_get", {"key": "bird"} | its_own)] * has_tools,
        Shell("echo fixed > a.txt"),
        Say("Now it is."),
    ]
    with ScriptedModel(steps, key=KEY) as model:
        hire(user, kind, model)
        task = user.intent(text=leaks.TASK, check=f"echo complaint-$((6*7)); {FIXED}")

    assert (task["status"], task["verified"], task["attempts"]) == ("resolved", True, 2)
    assert task["driver"] == ("command" if kind == "command" else f"headless:{kind}")
    assert (task["summary"], user.file_in(task, "a.txt")) == ("Now it is.", "fixed")
    assert (task["artifacts"], task["left_out"]) == (["a.txt", "seen.txt"], [])

    seen = user.file_in(task, "seen.txt")
    assert "ORCHESTRATA_VOLK" in seen
    assert KEY not in seen
    assert KEY.encode() not in user.stored_bytes()
    stored = user.ledger_bytes() + (user.state / "daemon.log").read_bytes()
    assert not leaks.leaks_in(stored + seen.encode())

    usage = task["usage"]
    assert usage["input_tokens"] == model.input_tokens > 0
    assert usage["output_tokens"] == model.output_tokens > 0
    assert usage["cache_read_tokens"] == model.cached_tokens > 0

    # The second attempt carries on the first one's conversation, and has the check's output.
    heard = model.requests[-1].text
    assert all(text in heard for text in ("heron", "complaint-42"))
    assert kind in OWN_COMMANDS or "otter" in heard
    assert kind == "command" or "All done." in heard

    events = user.events(task)
    results = [event["payload"]["output"] for event in events if event["kind"] == "tool_result"]
    assert not has_tools or ("Stored." in results[0] and "A crane." in results[2])
    called = [event["payload"]["tool"] for event in events if event["kind"] == "tool_call"]
    assert called[::2] == ["memory_upsert", "memory_get"] * has_tools

    kinds = [event["kind"] for event in events]
    assert kinds.count("usage") == len(model.requests)
    attempt = [each for each in ATTEMPT if kind != "command" or not each.startswith("tool_")]
    assert [each for each in kinds if each in ATTEMPT] == attempt * 2
    assert set(kinds) - set(attempt) == {"queued", "usage", "stage_enter", "stage_exit", "resolved"}


@every_kind
def test_a_question_waits_and_cancel_leaves_no_process_and_keeps_the_work(user, kind):
    marker = uuid.uuid4().hex
    # The marker is whole only in the command line of the process that has left its group.
    stray = f"setsid sh -c 'sleep 600; :' {marker[:9]}''{marker[9:]}"
    asks = [Ask("Which zone?", ("UTC", "Local"))] * (kind != "command")
    steps = [*asks, Shell(f"echo half > b.txt; {stray} & sleep 600")]
    with ScriptedModel(steps, key=KEY) as model:
        hire(user, kind, model)
        task = user.intent("--detach", check=FIXED)
        if asks:
            assert "Which zone?" in user.settle(task, code=5)["reasons"][0]
            # Kimi Code's own tool, which is on if it is started by hand, takes only its options.
            user.run("respond", "local" if kind == "acp" else "Use Tokyo.", "--detach")
        pid, *_ = eventually(lambda: processes_with(marker))
        if asks:
            answered = user.events(task, "tool_result")[0]["payload"]["output"]
            assert ("Local" if kind == "acp" else "Use Tokyo.") in answered
        namespace = os.open(f"/proc/{pid}/ns/pid", os.O_RDONLY)
        assert len(processes_in(namespace)) > 3
        task = user.json("cancel", task["id"])

    assert processes_in(namespace) == []
    os.close(namespace)
    assert (task["status"], task["attempts"]) == ("cancelled", 1)
    assert user.file_in(task, "b.txt") == "half"
