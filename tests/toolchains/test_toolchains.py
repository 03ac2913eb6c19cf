"""Real projects build and test in the sandbox, with no `sandbox:` settings."""

import json
import re
import shlex

import pytest
from toolchains import compiled, javascript, python
from toolchains.project import SECRET, put_on_path, shell

from support.tools import copy, tool, write

TOOLCHAINS = [
    *(compiled.go, compiled.cargo, compiled.java, javascript.npm, javascript.pnpm),
    *(python.editable_venv, python.copied_venv, python.activated_venv, python.uv_project),
    *(python.pyenv, python.pyenv_with_a_copy),
]
DECOYS = {".ssh/id_ed25519": SECRET, ".netrc": f"machine mirror.example password {SECRET}\n"}
ONCE = ("--attempts", "1")


def named(install):
    return install.__name__


@pytest.mark.parametrize("install", TOOLCHAINS, ids=named)
def test_a_good_change_resolves_and_a_breaking_one_does_not(user, install):
    project = install(user)
    decoys = DECOYS | project.decoys
    write(user.home, decoys)
    (cached,) = user.home.glob(project.cached)
    original = cached.read_bytes()
    user.agent(f"""
        echo "tool: $({project.whoami})"
        env > /tmp/env; echo {SECRET} > /tmp/control; cd
        grep -rls {SECRET} {shlex.join(decoys)} /run /etc /.cargo /tmp/env /tmp/control |
            sed 's/^/readable: /'
        cd -
        echo '}} poison (' >> {cached}
        {project.extend}
        git add -A && git diff --cached --name-only | sed 's/^/staged: /'""")

    task = user.intent(check=project.check)

    said = user.said(task)
    assert task["verified"]
    assert f"tool: {user.home}/" in said
    assert re.findall("readable: (.*)", said) == ["/tmp/control"]
    assert cached.read_bytes() == original
    staged = re.findall("staged: (.*)", said)
    assert (task["artifacts"], task["left_out"]) == (staged, [])
    assert [path for path in staged if "double" not in path and "Twice" not in path] == [
        project.source
    ]
    (check,) = task["checks"]
    for side, count in (("tests", 2), ("base_tests", 1)):
        ran = {each["runner"]: each["ran"] for each in check[side]}
        assert ran == dict.fromkeys(project.runners, count)
    assert user.git("status", "--porcelain") == ""

    user.agent(f"sed -i 's/a + b/a - b/' {project.source}")
    (check,) = user.intent(*ONCE, check=project.check, code=3)["checks"]
    assert check["exit_code"]
    assert re.search(r"(?i)assert|wrong|FAIL: TestAdd", check["output"])


@pytest.mark.parametrize(
    "install", [compiled.cargo, javascript.npm, javascript.pnpm, python.uv_project], ids=named
)
def test_it_works_without_overlays(user, no_overlays, install):
    project = install(user)
    (cached,) = user.home.glob(project.cached)
    user.agent(f"exec 2>&1; echo poison >> {cached}; {project.extend}; git add -A")

    task = user.intent(check=project.check)

    assert (task["verified"], task["left_out"]) == (True, [])
    assert "Read-only file system" in user.said(task)
    assert "poison" not in cached.read_text()


def test_package_managers_can_write_their_caches_for_one_run(user):
    python.uv_project(user)
    javascript.install_node(user)
    wheels = copy(tool("wheels"), user.repo / ".venv/wheels")
    user.agent(f"""set -e
        test ! -e ~/.cache/uv; test ! -e ~/.npm
        uv pip install --no-index --find-links {wheels} --target /tmp/packages pip
        pip_cache=$(PYTHONPATH=/tmp/packages python -m pip cache dir); mkdir "$pip_cache"
        mkdir /tmp/own; echo '{{"name": "own", "version": "1.0.0"}}' > /tmp/own/package.json
        tar -C /tmp -czf /tmp/own.tgz own; npm cache add /tmp/own.tgz
        ls ~/.cache/uv/* ~/.npm/_cacache/*
        echo x > a.txt; git add -A""")

    for _ in range(2):
        task = user.intent(check="test ! -e ~/.cache")
        assert (task["artifacts"], task["left_out"]) == (["a.txt"], [])

    assert not (user.home / ".cache/pip").exists()
    assert not (user.home / ".npm").exists()


@pytest.mark.parametrize("ignored_by", [".gitignore", ".git/info/exclude"])
@pytest.mark.parametrize("path", [".env.test", "config/local/.env.test"])
def test_an_ignored_file_may_be_shown_to_the_agent_and_the_checks(user, path, ignored_by):
    user.commit({"a.txt": "one\n", ".gitignore": ".env.test\n" * (ignored_by == ".gitignore")})
    user.write({ignored_by: ".env.test\n", path: "MODE=test\n"})
    check = f"grep -q MODE=test {path}"
    user.agent("echo x > a.txt")
    user.intent(*ONCE, check=check, code=3)
    user.commit({"orchestrata.yaml": f"sandbox:\n  read: [{path}]\n"})
    user.run("trust", "--yes")
    user.agent(f"{check} && echo x > a.txt; echo y >> {path}; git add -A; git commit -qm Mine")

    task = user.intent(check=check)

    assert (task["artifacts"], task["left_out"]) == (["a.txt"], [])
    assert (user.repo / path).read_text() == "MODE=test\n"
    assert ".env.test" not in user.git("log", "--all", "--name-only", "--format=")


@pytest.mark.parametrize(
    ("install", "check", "cheat", "reason"),
    [
        (javascript.npm, "npx jest", "1i process.exit(0);", "jest ran 0 of the 1"),
        (compiled.cargo, "cargo test -q", "s/a + b/std::process::exit(0); 0/", "cargo ran 0 of"),
    ],
    ids=["jest", "cargo"],
)
def test_code_that_ends_the_runner_is_refused(user, install, check, cheat, reason):
    user.agent(f"sed -i '{cheat}' {install(user).source}")
    task = user.intent(*ONCE, check=check, code=3)
    assert task["checks"][0]["exit_code"] == 0
    assert reason in task["reasons"][0]


def test_a_folder_that_pnpm_copied_is_the_workspaces(user):
    javascript.install_node(user)
    package = {"dependencies": {"@my/lib": "file:./lib"}}
    files = {"lib/package.json": '{"name": "@my/lib"}', "lib/index.js": "exports.v = 'old'"}
    user.commit(files | {"package.json": json.dumps(package), ".gitignore": "node_modules"})
    shell(user, f"{tool('pnpm/node_modules/pnpm/pnpm')} install --offline")
    user.agent("sed -i s/old/new/ lib/index.js")

    task = user.intent(check="node -p 'require(\"@my/lib\").v'")

    assert task["checks"][0]["output"] == "new"


def test_a_linked_worktree_is_not_judged_by_its_parents_installed_copy(user):
    project = python.copied_venv(user)
    put_on_path(user, "project/.venv/bin")
    user.git("worktree", "add", "-q", "../linked")
    user.agent(f"sed -i 's/a + b/a - b/' {project.source}")

    task = user.intent(*ONCE, check="pytest -q", code=3, cwd=user.home / "linked")

    assert "1 failed" in task["checks"][0]["output"]


def test_secrets_in_activation_scripts_and_a_managers_root_stay_unreadable(user):
    user.commit({"pyproject.toml": "", ".gitignore": ".venv\n"})
    places = ("project/.venv/bin/activate", "project/.venv/bin/postactivate", ".rye/credentials")
    others = {"project/.venv/pyvenv.cfg": "", ".rye/shims/x": "", ".rye/shown": "control\n"}
    write(user.home, dict.fromkeys(places, f"export KEY={SECRET}\n") | others)
    put_on_path(user, ".rye/shims")
    user.agent(f"(cd; cat {' '.join(places)} .rye/shown) > seen")

    task = user.intent(check="unset VIRTUAL_ENV; . .venv/bin/activate; echo $VIRTUAL_ENV")

    assert user.file_in(task, "seen").endswith("control")
    assert SECRET not in user.file_in(task, "seen")
    assert task["checks"][0]["output"] == f"{user.repo}/.venv"
