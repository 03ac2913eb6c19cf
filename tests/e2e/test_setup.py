"""`setup`. The public network is a proxy of the test's own, as the user's proxy."""

import io
import zipfile

import pytest

from support.site import fetch, site

INSTALL = f"mkdir -p deps && {fetch('http://packages.example.test/lib')} > deps/lib"
ONCE = ("--attempts", "1")


@pytest.fixture
def outside(user):
    user.commit({"requirements.txt": "one\n", ".gitignore": "deps/\n"})
    with site({"/lib": b"library"}) as server:
        user.env["http_proxy"] = f"http://{server.address}"
        yield server


def test_it_has_the_network_and_serves_agent_and_checks_until_its_inputs_change(user, outside):
    user.configure(setup=[INSTALL, "mkdir ~/.cache; mkdir ~/.cache/tool; env > ~/.cache/tool/env"])
    user.agent(f"cp deps/lib a.txt; echo spoilt > deps/lib; {INSTALL}; cat ~/.cache/tool/env")
    check = "cmp a.txt deps/lib && test -s ~/.cache/tool/env"

    task = user.intent(check=check, env={"ANTHROPIC_API_KEY": "plum-orchard"})

    assert (task["artifacts"], task["left_out"]) == (["a.txt"], [])
    assert user.file_in(task, "a.txt") == "library"
    assert "PATH=" in task["summary"]
    assert "ANTHROPIC" not in task["summary"]
    assert len(outside.asked) == 1

    user.commit({"b.txt": "no input\n"})
    user.intent(check=check)
    assert len(outside.asked) == 1

    user.commit({"requirements.txt": "two\n"})
    user.intent(check=check)
    assert len(outside.asked) == 2


def test_a_rerun_for_an_agents_manifest_has_its_egress_and_serves_its_task_alone(user, outside):
    user.configure(setup=[f"{INSTALL} || true; cp requirements.txt deps/wanted"])
    user.agent("echo $(head -1) > requirements.txt")
    check = "cmp requirements.txt deps/wanted"

    task = user.intent(text="two", check=check)

    assert len(outside.asked) == 1
    assert task["refused_hosts"] == ["packages.example.test"]
    user.run("approve")
    user.intent(text="three", check=check)
    assert len(outside.asked) == 2


def test_a_childs_base_is_an_agents_work_and_gets_no_public_network(user, outside):
    user.configure(setup=[f"{INSTALL} || true; cp requirements.txt deps/wanted"])
    user.through_a_child("cp deps/wanted a.txt", "echo two > requirements.txt")
    assert user.file_in(user.intent(), "a.txt") == "two"
    assert len(outside.asked) == 1


def test_a_base_with_unapproved_work_gets_no_public_network(user, outside):
    user.agent("date +%N > requirements.txt")
    user.git("switch", "-q", user.intent()["branch"])
    user.configure(setup=[INSTALL])

    task = user.intent(code=4)

    assert "unapproved work of tsk_" in task["reasons"][0]
    assert "`orchestrata allow packages.example.test`" in task["reasons"][0]
    assert (outside.asked, task["runs"]) == ([], [])


def test_a_change_that_breaks_it_goes_back_to_the_agent(user, outside):
    user.configure(setup=["grep one requirements.txt || { echo unknown package; false; }"])
    user.agent("cat > a.txt; echo two > requirements.txt")
    task = user.intent("--attempts", "2", code=3)
    assert "unknown package" in user.file_in(task, "a.txt")


def test_a_copy_of_the_projects_code_is_made_again_from_the_agents(user):
    user.commit({"src/calc.py": "answer = 42\n"})
    user.configure(setup=["mkdir -p installed && cp src/*.py installed"])
    user.agent("echo 'answer = 41' > src/calc.py")
    user.intent(*ONCE, check="grep 42 installed/calc.py", code=3)


def test_a_link_that_it_leaves_is_not_followed_on_the_host(user):
    (user.home / "notes").mkdir()
    (user.home / "notes/todo").write_text("plum-orchard")
    user.configure(setup=[f"ln -s {user.home}/notes out; mkdir ~/x; ln -s {user.home}/notes ~/y"])
    user.agent("echo x > a.txt; cat out/todo ~/y/todo; true")
    assert "plum" not in user.intent()["summary"]


def test_a_projects_setup_needs_trust(user, outside):
    user.commit({"orchestrata.yaml": "setup: [touch made]\n"})
    user.agent("date +%N > a.txt; ls")
    assert "made" not in user.intent()["summary"]
    user.run("trust", "--yes")
    assert "made" in user.intent()["summary"]


def wheel():
    files = {
        "tiny.py": "def main():\n    print('tiny ran')\n",
        "tiny-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: tiny\nVersion: 1\n",
        "tiny-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "tiny-1.dist-info/entry_points.txt": "[console_scripts]\ntiny = tiny:main\n",
        "tiny-1.dist-info/RECORD": "",
    }
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return data.getvalue()


def test_pip_installs_from_the_users_mirror_without_their_password(user):
    name = "tiny-1-py3-none-any.whl"
    with site({"/tiny/": f'<a href="/{name}">{name}</a>'.encode(), name: wheel()}) as mirror:
        (user.home / ".config/pip").mkdir(parents=True)
        settings = f"[global]\nindex-url = http://me:plum-orchard@{mirror.address}/simple\n"
        (user.home / ".config/pip/pip.conf").write_text(settings)
        user.configure(setup=["python3 -m venv .venv", "pip install tiny"])
        user.agent("tiny > a.txt; cat /etc/pip.conf > b.txt")

        task = user.intent(check="tiny")

    assert user.file_in(task, "a.txt") == task["checks"][0]["output"] == "tiny ran"
    assert f"http://{mirror.address}/simple" in user.file_in(task, "b.txt")


def test_what_it_builds_is_built_again_when_a_source_changes(user):
    user.commit({"src/calc": "42\n", ".gitignore": "dist\n"})
    user.configure(setup=["mkdir dist; cat src/* | tr 4 5 > dist/out; date +%N > dist/when"])
    user.agent("echo $(head -1) > src/calc; date +%N > a.txt; cat dist/when")

    same = [user.intent(text="42", check="cat dist/when") for _ in range(2)]
    assert (
        len({text for task in same for text in (task["summary"], task["checks"][0]["output"])}) == 1
    )
    user.intent(*ONCE, text="41", check="grep 52 dist/out", code=3)


def test_what_it_leaves_beside_the_code_is_the_agents_to_change(user):
    made = "mkdir -p steps; echo 1 > steps/1; echo 1 > made.lock; ln -s a.txt link; echo x > b.txt"
    user.configure(setup=[made])
    user.agent("cat steps/1 link > steps/2; echo 2 > made.lock")

    task = user.intent(check="cat steps/1 steps/2 link")

    assert task["artifacts"] == ["made.lock", "steps/2"]
    assert task["checks"][0]["output"].split() == ["1", "1", "one", "one"]
    assert "changed b.txt" in task["notices"][0]


def test_a_crash_leaves_none_of_its_files_in_the_change(user):
    user.write({"mine.env": "shown"})
    user.configure(setup=["echo 1 > made.lock"], sandbox={"read": [str(user.repo / "mine.env")]})
    user.agent("echo x > a.txt; echo started; [ $ORCHESTRATA_ATTEMPT = 2 ] || sleep 600")
    task = user.intent("--detach")
    user.wait_until_said(task, "started")

    user.kill_daemon()

    assert user.settle(task)["artifacts"] == ["a.txt"]
    assert user.git("diff", "--name-only", "HEAD", user.json("run", "list")[0]["commit"]) == "a.txt"


def test_work_that_was_merged_by_hand_and_closed_is_the_users_own(user, outside):
    user.agent("date +%N > requirements.txt")
    user.git("merge", "-q", user.intent()["branch"])
    user.run("reject")
    user.configure(setup=[INSTALL])
    user.agent("echo x > a.txt")
    user.intent()
    assert len(outside.asked) == 1


def test_a_mirror_with_a_token_in_its_path_is_known_to_setup_alone(user):
    token = "Zq81xKpL0aa7Tt3m"
    npmrc = f"registry=https://npm.example.test/{token}/me/\n//npm.example.test/:_authToken=plum\n"
    (user.home / ".npmrc").write_text(npmrc)
    (user.home / ".m2").mkdir()
    (user.home / ".m2/settings.xml").touch()
    user.env["PIP_INDEX_URL"] = "https://me:it's-plum@pip.example.test/simple"
    show = "env; cat /run/orchestrata/npmrc || true"
    user.configure(setup=[f"({show}) > /tmp/seen; grep /me/ /tmp/seen; ! grep plum /tmp/seen"])
    user.agent(f"({show}) > a.txt")

    task = user.intent()

    seen = user.file_in(task, "a.txt")
    assert "https://pip.example.test/simple" in seen
    assert "npm.example.test/[redacted]/me/" in user.said(task)
    assert token not in seen and "plum" not in seen


def test_a_new_file_beside_its_sources_is_built_too(user):
    user.commit({"steps/1": "one\n"})
    user.configure(setup=["cat steps/* > built"])
    user.agent("echo two > steps/2")
    assert user.intent(check="grep two built")["artifacts"] == ["steps/2"]


def test_python_that_a_generator_imports_is_an_input(user):
    generator = "import schema; open('node_modules/v', 'w').write(schema.v)"
    user.commit({"gen.py": generator, "schema.py": "v = 'old'"})
    user.configure(setup=["mkdir -p node_modules; python3 gen.py"])
    user.agent("echo 'v = \"new\"' > schema.py")
    user.intent(check="grep new node_modules/v")


def test_a_package_that_the_agent_drops_is_gone_for_the_checks(user):
    user.commit({"requirements.txt": "one\ntwo\n"})
    user.configure(setup=["mkdir -p .venv; cd .venv; xargs touch < ../requirements.txt"])
    user.agent("echo one > requirements.txt")
    user.intent(check="test -e .venv/one -a ! -e .venv/two")


def test_a_tool_stays_found_when_setup_fills_the_folder_around_it(user):
    user.write({user.home / ".tool/bin/tool": "#!/bin/sh\ncat ~/.tool/cache/x"})
    user.env["PATH"] += f":{user.home}/.tool/bin"
    user.configure(setup=["mkdir ~/.tool/cache; echo kept > ~/.tool/cache/x"])
    user.agent("echo x > a.txt")
    assert user.intent(check="tool")["checks"][0]["output"] == "kept"
