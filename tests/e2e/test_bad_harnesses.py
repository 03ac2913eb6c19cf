"""A harness that is missing, too old or broken is named, with its version and the cure."""

import pytest

from orchestrata.config.harnesses import HARNESSES
from support.user import PROVIDERS

TOO_OLD = """#!/bin/sh
[ "$*" = --version ] && echo 'a warning from Node 18.2' >&2 && echo 'harness 0.1.7 (beta)' && exit
echo "unknown argument $1" >&2
exit 64
"""


def install(user, kind, script):
    (user.bin / kind).write_text(script)
    (user.bin / kind).chmod(0o755)


@pytest.fixture
def user(user):
    user.env |= {variable: "a-key-0123456789" for variable, _, _ in PROVIDERS.values()}
    return user


def test_a_missing_harness_is_refused_before_a_task_exists(user):
    for kind, harness in HARNESSES.items():
        message = user.error("intent", "Do it", "--agent", kind)
        assert f"`{kind}`, which is not installed" in message
        assert f"npm install -g {harness.package}" in message
    assert user.json("task", "list") == []


@pytest.mark.parametrize("kind", HARNESSES)
def test_a_harness_that_is_too_old_for_its_protocol_blocks_the_task(user, kind):
    harness = HARNESSES[kind]
    install(user, kind, TOO_OLD)

    task = user.intent(code=4)

    [reason] = task["reasons"]
    assert (task["status"], task["attempts"]) == ("blocked", 1)
    assert reason.startswith(f"{harness.title} 0.1.7 exited with status 64")
    assert f"`npm install -g {harness.package}@{harness.tested}`" in reason
    assert "unknown argument" in reason


def test_a_harness_that_cannot_even_give_its_version_blocks_the_task(user):
    install(user, "kimi", "#!/bin/sh\necho 'Node 18.2 is too old'; exit 1\n")

    [reason] = user.intent(code=4)["reasons"]

    assert reason.startswith("Kimi Code (version unknown) exited with status 1")
    assert "npm install -g @moonshot-ai/kimi-code@" in reason


def test_an_unknown_agent_that_does_not_speak_acp_is_started_only_once(user):
    user.agent("echo 1.0; echo started >> a.txt", kind="acp")

    task = user.intent(code=4)

    assert task["reasons"][0].startswith("The ACP agent `bash` (version unknown) exited")
    assert "starts it in ACP mode" in task["reasons"][0]
    assert user.file_in(task, "a.txt") == "one\nstarted"
