import asyncio
import os
from pathlib import Path

import pytest

from orchestrata.domain.issues import Blocker, TrackerError, TrackerSettings
from orchestrata.trackers.folder import files
from orchestrata.trackers.folder.issue_file import read_issue, with_state
from orchestrata.trackers.registry import tracker_for

LONG_AGO = "2020-01-01T00:00:00Z"
TYPED = """\
---
Status: In Progress  # for now
labels: Bug, agent:codex
priority: high
---

# Mend the basket

It is wrong.

---
state: not front matter
"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "issues").mkdir()
    return tmp_path / "issues"


@pytest.fixture
def tracker(folder):
    return tracker_for(TrackerSettings(kind="folder", folder=str(folder.parent)), {})


async def filed(folder, tracker, text="# Mend it\n"):
    (folder / "a.md").write_text(text)
    return await tracker.find("a")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
async def test_a_file_reads_and_moves_the_same_however_it_was_saved(
    folder, tracker, encoding, newline
):
    file, text = folder / "Basket 1.md", TYPED.replace("\n", newline)
    file.write_bytes(text.encode(encoding))
    file.chmod(0o640)
    [issue] = await tracker.by_states(tracker.active_states)
    assert (issue.identifier, issue.title) == ("Basket 1", "Mend the basket")
    assert (issue.state, issue.labels, issue.priority) == ("In Progress", ("bug", "agent:codex"), 2)
    assert issue.description == "It is wrong.\n\n---\nstate: not front matter"
    await tracker.move(issue, tracker.review_state)
    assert file.read_bytes() == text.replace("In Progress", "Human Review").encode(encoding)
    assert (file.stat().st_mode & 0o777, os.listdir(folder)) == (0o640, [file.name])


@pytest.mark.parametrize(
    ("text", "title", "description"),
    [
        ("Mend it\nsoon.\n", "Mend it", "Mend it\nsoon."),
        ("Mend it\n=======\nSoon.", "Mend it", "Soon."),
        ("## Port to C#\n", "Port to C#", None),
        ("---\ntitle: 404\npriority: [soon]\n---\n# Steps\n", "404", "# Steps"),
        ("\n---\n---\n# Mend it", "Mend it", None),
    ],
)
async def test_front_matter_is_optional(folder, tracker, text, title, description):
    issue = await filed(folder, tracker, text)
    assert (issue.title, issue.description) == (title, description)
    assert (issue.state, issue.priority) == ("Todo", None)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("\ufeff# A\r\n", "\ufeff---\r\nstate: Done\r\n---\r\n# A\r\n"),
        ("---\nlabels: x\n---\n# A", "---\nlabels: x\nstate: Done\n---\n# A"),
        ("---\nstate: # none\n---\n# A", "---\nstate: Done # none\n---\n# A"),
        ("---\nstate: 'Todo'\n---\n# A", "---\nstate: Done\n---\n# A"),
        ("---\nx:\n  state: 1\nstate: A\n---\nA", "---\nx:\n  state: 1\nstate: Done\n---\nA"),
    ],
)
def test_a_move_changes_nothing_else(before, after):
    assert with_state(Path("a.md"), before.encode(), "Done") == after.encode()


@pytest.mark.parametrize("state", ["Won't do: #1", "null", "a\nlabels: x", "Prüfung"])
def test_a_state_stays_text(state):
    issue = read_issue(Path("a.md"), with_state(Path("a.md"), b"# A", state), "Todo")
    assert (issue.state, issue.labels) == (state, ())


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "no title"),
        (b"--", "no title"),
        (b"---\nstate: Done\n", "never ends"),
        (b"---\nstate: Done\n---\n", "no title"),
        (b"---\n\nstate: [Done]\n---\n# A", "line 3"),
        (b"---\nstate: Todo\nState: Done\n---\n# A", "line 3"),
        (b"---\ntitle: a: b\n---\n# A", "line 2"),
        (b"<<<<<<< HEAD\n---\nstate: Done\n---\n=======\n>>>>>>> b\n", "merge conflict"),
        (b"# Caf\xe9", "UTF-8"),
    ],
)
async def test_a_broken_file_is_neither_closed_nor_gone(folder, tracker, data, cause):
    issue = await filed(folder, tracker)
    (folder / "a.md").write_bytes(data)
    assert await tracker.by_states(["Todo", "Done"]) == []
    for call in (lambda: tracker.by_ids(["a"]), lambda: tracker.move(issue, "Done")):
        with pytest.raises(TrackerError, match=rf"a\.md.*{cause}"):
            await call()
    assert (folder / "a.md").read_bytes() == data


async def test_a_file_that_an_editor_is_replacing_is_not_gone(folder, tracker):
    asyncio.get_running_loop().call_later(0.05, (folder / "a.md").write_text, "# A")
    assert len(await tracker.by_ids(["a"])) == 1


async def test_only_issues_are_issues_and_no_link_is_followed(folder, tracker):
    secret = folder.parent / "secret.md"
    secret.write_text("# Secret")
    for name in ("README.md", ".a.md", "a.md~", "b.comments.md", "notes.txt", "caf\udce9.md"):
        (folder / name).write_text("# No issue")
    for name in ("link.md", "a.comments.md"):
        (folder / name).symlink_to(secret)
    issue = await filed(folder, tracker)
    assert await tracker.by_states(["Todo"]) == [issue]
    assert await tracker.by_ids(["../secret"]) == await tracker.replies([issue], LONG_AGO) == []
    with pytest.raises(TrackerError, match="not a plain file"):
        await tracker.post(issue, "verdict", "Passed.")
    assert secret.read_text() == "# Secret"


async def test_blockers_hold_an_issue_that_has_not_started(folder, tracker):
    (folder / "B.md").write_text("# B")
    issue = await filed(folder, tracker, "---\nblocked-by: b.md, c\n---\n# A")
    assert issue.blocked_by == (Blocker("B", "B", "Todo"), Blocker(None, "c", None))
    await tracker.move(await tracker.find("issues/B.md"), "done")
    assert not (await tracker.find("a")).dispatchable
    (folder / "c.md").write_text("---\nstate: Cancelled\n---\n# C")
    assert (await tracker.find("a")).dispatchable
    (folder / "c.md").write_text("# C")
    await tracker.move(issue, "In Progress")
    assert (await tracker.find("a")).dispatchable


@pytest.mark.parametrize("moment", ["fsync", "link", "replace", "second link"])
@pytest.mark.parametrize("by_rename", [False, True])
def test_a_save_during_a_move_is_kept(folder, monkeypatch, moment, by_rename):
    file, name = folder / "a.md", moment.split()[-1]
    file.write_text("# Old")
    real, calls = getattr(os, name), []

    def saving_first(*arguments, **options):
        calls.append(name)
        if len(calls) == len(moment.split()):
            (folder / "new" if by_rename else file).write_text("# New")
            if by_rename:
                os.rename(folder / "new", file)
        return real(*arguments, **options)

    monkeypatch.setattr(os, name, saving_first)
    files.rewrite(file, lambda data: with_state(file, data, "Done"))
    assert (file.read_text(), os.listdir(folder)) == ("---\nstate: Done\n---\n# New", ["a.md"])


async def test_a_crash_during_a_move_loses_nothing(folder, tracker):
    issue = await filed(folder, tracker)
    (folder / "a.md").rename(folder / ".a.md.moving")
    assert await tracker.by_ids(["a"]) == [issue]
    assert os.listdir(folder) == ["a.md"]


async def test_a_person_replies_anywhere_outside_our_quotes(folder, tracker):
    issue, file = await filed(folder, tracker), folder / "a.comments.md"
    await tracker.post(issue, "question", "Which one?")
    await tracker.post(issue, "verdict", "Waiting.")
    text = file.read_text().replace("Which one?\n", "Which one?\nThis one.\n")
    text += "> Waiting.\n\nGo on,\n\nplease."
    file.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    before = await tracker.replies([issue], LONG_AGO)
    assert [reply.text for reply in before] == ["This one.", "> Waiting.\n\nGo on,\n\nplease."]
    for key in ("question", "another"):
        await tracker.post(issue, key, "Again?")
    assert file.read_text().count("Again?") == 1
    assert await tracker.replies([issue], LONG_AGO) == before


async def test_tidying_the_comments_makes_no_order_and_hides_none(folder, tracker):
    issue, file = await filed(folder, tracker), folder / "a.comments.md"
    heard = []
    for key in ("first", "second"):
        file.unlink(missing_ok=True)
        await tracker.post(issue, key, "Delete it all?")
        file.write_text(f"{file.read_text()}Yes.")
        heard += await tracker.replies([issue], LONG_AGO)
    assert len({reply.id for reply in heard}) == 2
    file.write_text(file.read_text().partition("\n")[2])
    assert [reply.text for reply in await tracker.replies([issue], LONG_AGO)] == ["Yes."]


async def test_an_old_note_is_not_made_new_by_our_question(folder, tracker):
    issue, file = await filed(folder, tracker), folder / "a.comments.md"
    file.write_text("An old note.")
    os.utime(file, (1_600_000_000, 1_600_000_000))
    await tracker.post(issue, "question", "Which one?")
    assert await tracker.replies([issue], issue.updated_at) == []
    assert [reply.text for reply in await tracker.replies([issue], LONG_AGO)] == ["An old note."]


async def test_the_path_starts_at_the_workflow_and_a_missing_folder_is_named(tmp_path):
    settings = TrackerSettings(kind="folder", folder=str(tmp_path), provider={"path": "$TASKS"})
    with pytest.raises(TrackerError, match=f"{tmp_path}/work: No such.*Make the folder"):
        await tracker_for(settings, {"TASKS": "work"}).by_states(["Todo"])
