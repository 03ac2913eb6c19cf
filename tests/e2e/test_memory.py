"""What one task stores, a later one recalls; and the user can see and delete all of it."""

import json

TOKEN = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"
STORE = (
    f"tool memory_upsert key=dates value='Parse in UTC; token {TOKEN}' tags:='[\"time\"]';"
    "echo x > a.txt; echo Mended the calendar"
)
LOOK = (
    "cat > prompt; tool memory_search query='UTC calendar' > found; tool memory_get key=dates > got"
)


def recalled(user, *arguments, **options):
    task = user.intent("--agent", "look", *arguments, **options)
    return [entry["key"] for entry in json.loads(user.file_in(task, "found"))], task


def test_a_later_task_recalls_what_shares_a_tag_within_its_project(user):
    user.agent_with_tools(f"{LOOK}; true", "look")
    user.agent_with_tools(STORE, "writer")
    first = user.intent()

    keys, task = recalled(user)
    assert sorted(keys) == ["dates", first["id"]]
    got = json.loads(user.file_in(task, "got"))
    assert (got["author"], got["scope"]) == ("writer", first["id"])
    assert got["value"].startswith("Parse in UTC")
    assert TOKEN.encode() not in user.stored_bytes()
    prompt = user.file_in(task, "prompt")
    assert "memory_search" in prompt
    assert task["id"] in prompt
    assert "UTC" not in prompt

    keys, task = recalled(user, "--label", "other")
    assert keys == []
    assert user.file_in(task, "got").startswith("No entry")
    assert recalled(user, "--label", "time")[0] == ["dates"]

    user.repo = user.folder / "elsewhere/project"
    user.repo.mkdir(parents=True)
    user.git("init", "-q")
    user.commit({"a.txt": "one\n"})
    assert recalled(user)[0] == []
    assert user.json("memory", "search", "Parse") == []


def test_a_run_writes_only_to_its_own_scope_and_the_user_can_delete_any(user):
    user.run("memory", "put", "dates", "-", stdin="\ufeffMine\r\n")
    user.agent_with_tools(f"tool memory_get key=dates > b.txt; {STORE}")
    task = user.intent()
    assert json.loads(user.file_in(task, "b.txt"))["author"] == "user"
    assert user.run("memory", "get", "dates", "--scope", "user").stdout.strip() == "Mine"

    listed = [(e["key"], e["scope"], e["author"]) for e in user.json("memory", "list")]
    by_task = (task["id"], "shell")
    assert listed == [(task["id"], *by_task), ("dates", *by_task), ("dates", "user", "user")]
    summary = user.json("memory", "get", task["id"])
    assert "Mended the calendar" in summary["value"]
    assert "passed the gate" in summary["value"]
    assert summary["tags"] == ["project"]

    assert "--scope" in user.error("memory", "delete", "dates")
    user.run("memory", "delete", "dates", "--scope", task["id"])
    assert [e["scope"] for e in user.json("memory", "search", "dates")] == ["user"]
    assert "memory list" in user.error("memory", "get", "nothing", code=1)


def test_a_run_that_fails_leaves_a_summary_too(user):
    user.agent("echo x > a.txt; exit 7")
    task = user.intent(code=4)
    assert "status 7" in user.json("memory", "get", task["id"])["value"]


def test_input_past_a_bound_is_refused_with_its_cure(user):
    for arguments, stdin, message in (
        (["put", "k", "-"], "", "`value` is empty. Give it some text."),
        (["put", "k" * 201, "v"], "", "`key` is longer than 200 characters. Shorten it."),
        (["put", "k", "v", *["--tag", "t"] * 17], "", "`tags` has more than 16 items."),
        (["put", "k", "-"], "x" * 17 * 2**20, "larger than 16 MiB. Shorten it"),
        (["list", "--limit", "9" * 30], "", "not in the range"),
    ):
        assert message in user.error("memory", *arguments, stdin=stdin)
    assert user.json("memory", "list") == []
