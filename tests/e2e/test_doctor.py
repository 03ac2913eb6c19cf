"""`doctor` and `init` try things in the real sandbox, and say what it lacks."""

import json
import os
import shutil

import pytest

from support.model import ScriptedModel
from support.site import fetch
from support.user import TOOL_PATH


def about(findings, subject):
    return [(each["status"], each["detail"]) for each in findings if each["subject"] == subject]


@pytest.mark.parametrize(
    ("leak", "flaw"),
    [
        ("--share-net", "reach a port of this machine"),
        ("--bind /tmp /tmp", "write outside"),
        ("--ro-bind /tmp /tmp", "reach a Unix socket"),
    ],
)
def test_the_self_test_finds_a_sandbox_that_leaks(user, leak, flaw):
    assert about(user.json("doctor"), "sandbox") == [("ok", "it passes its self-test")]
    real = (user.bin / "bwrap").rename(user.folder / "bwrap")
    wrapper = f"""#!/bin/bash
        for word; do [ "$word" != --chdir ] || all+=({leak}); all+=("$word"); done
        exec {real} "${{all[@]}}" """
    (user.bin / "bwrap").write_text(wrapper)
    (user.bin / "bwrap").chmod(0o755)

    ((status, detail),) = about(user.json("doctor", code=1), "sandbox")

    assert (status, f"can {flaw}" in detail) == ("problem", True)


def test_each_harness_has_its_version_and_its_way_to_sign_in(user):
    with ScriptedModel() as model:
        user.harness("claude", model)
    user.install("codex")
    (user.home / "elsewhere.sh").write_text("echo 1.2.3")
    (user.bin / "kimi").write_text(f"#!/bin/sh\n. {user.home}/elsewhere.sh\n")
    (user.bin / "kimi").chmod(0o755)

    findings = user.json("doctor")

    (claude,), (codex,), (kimi,) = (about(findings, name) for name in ("claude", "codex", "kimi"))
    assert claude[0] == "ok"
    assert all(part in claude[1] for part in ("Claude Code 2.", "$ANTHROPIC_API_KEY"))
    assert all(part in codex[1] for part in ("Codex 0.", "starts", "`orchestrata login codex`"))
    assert all(part in kimi[1] for part in ("does not start", "elsewhere.sh", "sandbox.read"))
    assert about(findings, "gemini") == []

    user.configure(sandbox={"read": ["~/elsewhere.sh"]}, default_agent="gemini")
    findings = user.json("doctor")
    assert all(part in about(findings, "kimi")[0][1] for part in ("1.2.3 starts", "older than"))
    assert "not installed" in about(findings, "agent")[0][1]


def test_a_check_that_the_sandbox_fails_is_explained(user):
    user.commit({".gitignore": ".env.test\n"})
    user.write({".env.test": "", "../fixtures/data.csv": ""})
    user.env["DATABASE_NAME"] = "test"
    expected = {
        "grep one a.txt": "passes",
        "cat .env.test": ".env.test is not in the sandbox: add it to `sandbox.read`",
        "cat ~/fixtures/data.csv": f"{user.home}/fixtures/data.csv is not in the sandbox",
        "set -u; echo $DATABASE_NAME": "$DATABASE_NAME is not passed in",
        fetch("http://docs.example.test/"): "run `orchestrata allow docs.example.test`",
        "curl -v localhost:5432": "run `orchestrata allow localhost:5432`",
        "absent-tool": "The sandbox has no `absent-tool`",
        "grep -H one a.txt; cat absent.txt": "Nothing in its output points to the sandbox",
    }
    user.configure(checks=list(expected))

    details = [detail for _, detail in about(user.json("doctor"), "check")]

    for check, explanation in expected.items():
        (detail,) = (each for each in details if each.startswith(f"`{check}`"))
        assert explanation in detail
    assert user.json("task", "list") == about(user.json("doctor", "--no-checks"), "check") == []


def test_init_tries_the_checks_that_it_proposes(user):
    user.commit({"test_a.py": "def test_a():\n    open('.env')\n", ".gitignore": ".env\n"})
    user.write({".env": ""})
    assert ".env is not in the sandbox" in user.run("init").stdout

    user.configure(sandbox={"read": [str(user.repo / ".env")]})
    assert "`pytest -q` passes" in user.run("init").stdout


def test_init_proposes_and_trusts_an_install_for_a_project_that_has_none(user):
    package = {"name": "a", "scripts": {"prepare": "echo x > made", "test": "cat made"}}
    lock = {"name": "a", "lockfileVersion": 3, "packages": {"": {"name": "a"}}}
    user.commit({"package.json": json.dumps(package), "package-lock.json": json.dumps(lock)})
    user.env["PATH"] += (
        f":{os.path.dirname(shutil.which('npm', path=TOOL_PATH) or shutil.which('npm'))}"
    )

    result = user.json("init")

    assert (result["setup"], result["findings"][0]["detail"]) == (["npm ci"], "`npm test` passes")
    assert not (user.repo / "made").exists()
