"""The package as users get it, and as an ordinary user runs it."""

import os
import re
import shlex
import shutil
import subprocess
import sys

from support.ordinary import as_ordinary_user
from support.user import ROOT


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def test_a_wheel_and_an_install_from_git_run_the_demo_outside_the_checkout(tmp_path):
    copy, venv, home = tmp_path / "copy", tmp_path / "venv", tmp_path / "home"
    shutil.copytree(ROOT / "src", copy / "src")
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, copy)
    git = ("git", "-C", copy, "-c", "user.name=Test", "-c", "user.email=test@example.com")
    for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "All"]):
        run(*git, *arguments)
    run(sys.executable, "-m", "build", "--wheel", copy)
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    home.mkdir()
    pip = (sys.executable, "-m", "pip", "--python", venv / "bin/python", "install", "--no-compile")

    run(*pip, "--constraint", ROOT / "requirements-dev.txt", *copy.glob("dist/*.whl"))
    shutil.rmtree(copy / "src")
    [installed] = venv.glob("lib/*/site-packages")
    assert page_files(installed) == page_files(ROOT / "src") != set()
    shows_the_demo(venv, home)
    [cure] = re.findall("Install it with: (.*)", lacking(venv, home, "watch", "--redis"))
    assert shlex.split(cure)[:5] == ["uv", "pip", "install", "--python", str(venv / "bin/python")]
    assert re.findall(r"'(\w+)", cure) == ["coredis", "cryptography", "streaq"]
    run(*pip, "--force-reinstall", "--no-deps", f"git+file://{copy}")
    shutil.rmtree(copy)
    shows_the_demo(venv, home)


def lacking(venv, home, *arguments):
    command = [venv / "bin/orchestrata", *arguments]
    return subprocess.run(command, env={"HOME": str(home)}, capture_output=True, text=True).stderr


def page_files(folder):
    return {file.relative_to(folder) for file in folder.glob("orchestrata/server/web/static/**/*")}


def shows_the_demo(venv, home):
    env = {"PATH": os.environ["PATH"], "HOME": str(home)}
    done = run(venv / "bin/orchestrata", "demo", cwd=home, env=env)

    assert "scripted" in done.stderr
    story = ("all tests pass", "the gate refused it", "the gate passed it", "orchestrata approve")
    positions = [done.stderr.index(step) for step in story]
    assert positions == sorted(positions)
    assert "landed, verified" in done.stdout
    assert list(home.iterdir()) == []


def test_an_ordinary_user_is_served_and_confined():
    chosen = "demo or unreadable or greedy or no_process or nothing_outside or killed_daemon"
    done = run(
        *as_ordinary_user(),
        *(sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", ROOT / "tests/e2e"),
        *("-k", f"({chosen}) and not every_harness"),
        cwd="/",
        env={"PATH": f"/usr/bin:/bin:{os.environ['PATH']}", "HOME": "/nonexistent"},
    )
    assert " passed" in done.stdout


def test_the_cli_reference_is_current():
    generated = run(sys.executable, ROOT / "scripts/cli-reference").stdout
    assert generated == (ROOT / "docs/cli.md").read_text(), "scripts/cli-reference > docs/cli.md"
