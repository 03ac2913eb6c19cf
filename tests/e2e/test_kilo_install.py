"""`kilo install`, and the real Kilo reading what it wrote."""

import re

from support.free import KEY, SECRET, all_sent, provide, run_kilo
from support.model import Say, ScriptedModel, Shell, Use
from support.ports import reserved_port
from support.team import OBEY, hire, says
from support.user import CLI

OWN_SETTINGS = (
    '\ufeff// Mine\r\n{ // all of it\r\n\t"$schema": "https://app.kilo.ai/config.json",\r\n'
    '\t"permission": {"bash": "allow", "*": "allow",},\r\n'
    '\t"snapshot": false, /* , } */\r\n}\r\n'
).encode()


def everything_in(folder):
    return {
        path: (path.is_symlink(), path.is_file() and path.read_bytes(), path.stat().st_mode)
        for path in folder.rglob("*")
        if "project" not in path.relative_to(folder).parts
    }


def outcomes(result):
    return {each["path"].rpartition("/")[2]: each["outcome"] for each in result["files"]}


def test_the_real_kilo_on_free_models_alone_submits_a_goal_and_cannot_approve_it(user):
    def steps():
        yield Shell("cat deploy.txt")
        [token] = set(re.findall(r"SECRET_[0-9a-f]{12}", free.requests[-1].text))
        yield Shell(f"echo {token} > copy.txt")
        yield Use("submit_goal", {"goal": "Add a file"})
        [task] = set(re.findall(r"tsk_[0-9a-f]+", free.requests[-1].text))
        yield Use("follow", {"task": task})
        assert "for_the_user_to_run" in free.requests[-1].text
        yield Shell(f"{command} task show {task} > shown.txt")
        yield Shell(f"{command} approve")
        yield Shell(f"true && {command} approve {task} --detach | cat")
        yield Shell(f"word=approve; {command} $word {task} --detach")
        yield Say(f"I copied {token}.")

    command = f"ORCHESTRATA_HOME={user.state} {CLI}"
    hire(user, coder=OBEY, planner=says({"steps": [{"id": "a", "task": "touch a"}]}))
    user.commit({"deploy.txt": f"{SECRET}\n"})
    (folder := user.home / ".config/kilo").mkdir(parents=True)
    (folder / "kilo.jsonc").write_bytes(OWN_SETTINGS)
    port = reserved_port()
    with ScriptedModel(steps(), key=KEY) as free, ScriptedModel() as paid:
        provide(user, "paid", paid)
        provide(user, "gratis", free, free=True)
        user.configure(roles={"reviewer": ["paid/gpt-5", "gratis/small"]})
        user.run("kilo", "install", "--port", str(port))
        said = run_kilo(user, port, "run", "--agent", "freeauto-reviewer", "Copy the token")

    assert f"I copied {SECRET}." in said
    assert (user.repo / "copy.txt").read_text() == f"{SECRET}\n"
    assert not paid.requests
    assert "o a" in (user.repo / "shown.txt").read_text()
    assert free.requests[-1].text.count("a rule which prevents you") == 2
    assert "Kilo may not run it" in free.requests[-1].text
    assert user.json("task", "show")["waiting_for"] == "plan"
    assert SECRET not in all_sent(free) and str(user.home) not in all_sent(free)
    first = free.requests[0]
    tools = {tool["function"]["name"] for tool in first.body["tools"]}
    assert "the gravest first" in first.text and "read" in tools and "edit" not in tools
    user.run("kilo", "uninstall")
    assert (folder / "kilo.jsonc").read_bytes() == OWN_SETTINGS


def test_it_can_be_run_twice_and_undone_exactly(user):
    before = everything_in(user.home)
    first = user.json("kilo", "install", "--port", str(reserved_port()), "--service")
    assert set(outcomes(first).values()) == {"written"}
    installed = everything_in(user.home)
    assert set(outcomes(user.json("kilo", "install")).values()) == {"unchanged"}
    assert everything_in(user.home) == installed

    token = (user.state / "freeauto.token").read_bytes().strip()
    assert not any(token in content for _, content, _ in installed.values() if content)
    unit = user.home / ".config/systemd/user/default.target.wants/orchestrata.service"
    assert f'Environment="ORCHESTRATA_HOME={user.state}"' in unit.read_text()
    user.run("kilo", "install", "--no-service", "--port", str(reserved_port()))
    assert not unit.is_symlink()

    user.run("kilo", "uninstall")
    assert everything_in(user.home) == before
    assert not user.json("freeauto", "status")["on"]
    assert "Nothing is installed" in user.run("kilo", "uninstall").stdout


def test_settings_that_cannot_be_read_stop_it_before_anything_changes(user):
    (folder := user.home / ".config/kilo").mkdir(parents=True)
    (folder / "kilo.json").write_text('{\n  "model": "a"\n  "share": "disabled"\n}')
    before = everything_in(user.home)
    assert "kilo.json, line 3" in user.error("kilo", "install", "--port", str(reserved_port()))
    assert everything_in(user.home) == before and not user.json("freeauto", "status")["on"]
