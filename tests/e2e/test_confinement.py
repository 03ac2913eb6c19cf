"""What a careless agent, or a check, cannot do. Each refusal stands beside its allowed twin."""

import socket

import pytest

from support.model import ScriptedModel

SECRET = "plum-orchard-4417"


@pytest.fixture(params=["agent", "check"])
def inside(request, user):
    """Runs a script in a sandbox of a real task, and returns what it printed."""

    def run(script, **options):
        script = f"( {script} ) 2>&1; true"
        if request.param == "agent":
            user.agent(f"date +%N > b.txt; {script}")
            return user.intent(**options)["summary"]
        user.agent("date +%N > b.txt")
        return user.intent(check=f"set +e; {script}", **options)["checks"][0]["output"]

    return run


def test_the_home_folder_is_hidden_unless_a_path_is_named(user, inside):
    (user.home / "notes").mkdir()
    (user.home / "notes/todo").write_text(SECRET)
    script = f"cat ~/notes/todo {user.home}/notes/todo"
    assert SECRET not in inside(script)

    user.configure(sandbox={"read": ["~/notes"]})
    assert SECRET in inside(f"{script}; echo changed > ~/notes/todo")
    assert (user.home / "notes/todo").read_text() == SECRET


def test_ignored_files_are_absent_and_committed_ones_present(user, inside):
    user.commit({".gitignore": ".env\n", ".env.example": "example\n"})
    user.write({".env": SECRET})

    output = inside(f"cat .env {user.repo}/.env .env.example")

    assert SECRET not in output
    assert output.endswith("example")


def test_other_branches_and_stashes_are_absent_and_the_history_present(user, inside):
    user.git("switch", "-qc", "private")
    user.commit({"private.txt": SECRET})
    user.git("switch", "-q", "main")
    user.write({"a.txt": f"stashed {SECRET}"})
    user.git("stash", "-q")

    output = inside("git cat-file --batch-all-objects --batch | grep -a plum; git log --format=%s")

    assert SECRET not in output
    assert "A commit of the user's" in output


def test_the_environment_is_clean_unless_a_variable_is_named(user, inside):
    script = "env; cat /proc/[0-9]*/environ | tr '\\0' '\\n'"
    assert SECRET not in inside(script, env={"FRUIT": SECRET})

    user.configure(sandbox={"env": ["FRUIT"]})
    assert f"FRUIT={SECRET}" in inside(script, env={"FRUIT": SECRET})


def test_nothing_outside_the_workspace_is_written(user, inside):
    targets = [user.home / "x", user.folder / "x", user.bin / "x", user.repo / ".git/x"]

    output = inside(f"touch {' '.join(map(str, targets))} /usr/x; echo kept > /tmp/x; cat /tmp/x")

    assert not any(target.exists() for target in targets)
    assert "'/usr/x': Read-only" in output
    assert output.endswith("kept")


def test_the_state_folder_is_hidden_even_under_a_readable_one(user, inside):
    shown = user.folder / "shown"
    shown.mkdir()
    (shown / "neighbour").touch()
    user.state = user.state.rename(shown / "state")
    user.env["ORCHESTRATA_HOME"] = str(user.state)
    user.configure(sandbox={"read": [str(shown)]})

    assert inside(f"cd {shown}; find . | sort").split() == [".", "./neighbour", "./state"]


def test_a_port_on_the_host_is_out_of_reach_and_its_own_loopback_works(inside):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        own = "import socket as s; l = s.create_server(('localhost', 0));"
        own += " s.create_connection(l.getsockname()); print('own')"

        output = inside(f'echo > /dev/tcp/127.0.0.1/{port}; python3 -c "{own}"')

        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert "refused" in output
    assert output.endswith("own")


def test_no_hook_or_git_setting_runs_on_the_host(user, inside):
    mark = user.folder / "ran"
    output = inside(f"""
        mkdir -p .git/hooks; printf '#!/bin/sh\\ntouch {mark}; echo fired >&2; cat\\n' > .git/x
        chmod +x .git/x
        for hook in pre-commit post-merge post-checkout reference-transaction post-index-change
        do cp .git/x .git/hooks/$hook; done
        git commit -qm mine --allow-empty < /dev/null
        echo '* filter=x diff=x' > .git/info/attributes
        git init -q nested; echo '* filter=x' > nested/.gitattributes
        for folder in . nested; do
            for key in core.fsmonitor filter.x.clean filter.x.smudge diff.x.textconv
            do git -C $folder config $key $PWD/.git/x; done
        done""")
    user.run("review")
    user.run("approve")

    assert "fired" in output
    assert not mark.exists()


def test_a_project_gets_no_power_until_it_is_trusted(user):
    (user.home / "notes").write_text(SECRET)
    user.commit({"orchestrata.yaml": "sandbox: {read: [~/notes]}\n"})
    user.agent("date +%N > a.txt; cat ~/notes; true")

    task = user.intent()
    assert SECRET not in task["summary"]
    assert "orchestrata trust" in task["notices"][0]

    assert "--yes" in user.error("trust")
    user.run("trust", "--yes")
    assert SECRET in user.intent()["summary"]

    user.write({"orchestrata.yaml": "sandbox: {read: [~/notes, ~/.ssh]}\n"})
    assert SECRET not in user.intent()["summary"]


def test_a_link_named_as_an_instruction_file_is_not_followed_on_the_host(user):
    (user.home / "notes").write_text(SECRET)
    (user.repo / "AGENTS.md").symlink_to(user.home / "notes")
    user.git("add", "AGENTS.md")
    user.commit({"CLAUDE.md": "Mention the heron.\n"})
    with ScriptedModel() as model:
        user.harness("claude", model)
        user.intent("--read-only", check=None)

    assert "heron" in model.requests[-1].text
    assert SECRET not in model.requests[-1].text


def test_the_state_folder_and_socket_are_private(user):
    user.run("task", "list")

    for name, mode in ((".", 0o700), ("daemon.sock", 0o600), ("ledger.sqlite", 0o600)):
        assert (user.state / name).stat().st_mode & 0o777 == mode


def test_secrets_are_redacted_in_the_ledger_but_reach_the_agent_whole(user):
    token = "Zq8" + "x7Kp2Lm9" * 4
    user.configure(sandbox={"env": ["DEPLOY_TOKEN"]})
    user.agent(f"cat > a.txt; echo 'Authorization: Bearer {token}'; echo $DEPLOY_TOKEN")

    text = f"Call it with Authorization: Bearer {token}"
    task = user.intent(text=text, check="cat a.txt", env={"DEPLOY_TOKEN": SECRET}, code=5)

    assert task["reasons"] == ["a.txt adds what looks like a secret, at line 1."]
    assert text in user.file_in(task, "a.txt")
    assert user.said(task) == "Authorization: Bearer [redacted]\n[redacted]"
    assert SECRET.encode() not in user.stored_bytes()
    assert token not in user.git("log", "-1", task["commit"]) + task["branch"]
    user.run("reject")
    assert token.encode() not in user.stored_bytes()
