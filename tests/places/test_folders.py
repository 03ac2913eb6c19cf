"""An issue's folder: its name, its filling by `after_create`, and what is never deleted."""

import asyncio
import hashlib
import re
import subprocess
import sys

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrata.domain.errors import Blocked, UsageError
from orchestrata.domain.issues import Hooks, Issue
from orchestrata.redaction.redactor import Redactor
from orchestrata.trackers.places.after_create import run_after_create
from orchestrata.trackers.places.folders import key_for
from support.user import eventually, long_sleep, processes_with


def test_a_clean_identifier_keeps_its_key_and_another_gets_a_hash():
    assert key_for("ABC-12.x_y") == "ABC-12.x_y"
    assert key_for("a/b") == f"a_b--{hashlib.sha256(b'a/b').hexdigest()[:16]}"


_SHORT = st.lists(st.sampled_from("./_aé\0"), max_size=4).map("".join)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.sets(_SHORT | _SHORT.map(("x" * 300).__add__)))
def test_keys_are_plain_names_and_all_differ(identifiers):
    keys = set(map(key_for, identifiers | {".", "..", ".git"}))
    assert len(keys) == len(identifiers | {".", "..", ".git"})
    assert all(re.fullmatch(r"[\w.-]{1,128}", key, re.ASCII) for key in keys)
    assert not keys & {".", "..", ".git"}


async def test_with_no_hook_the_checkout_is_the_workflows_repository_or_else_the_current_one(site):
    user = site.user
    assert (await site.open()).repository.checkout == user.repo
    site.change(path=str(user.home / "WORKFLOW.md"))
    with pytest.raises(UsageError, match=r"no `hooks.after_create`.*Run `serve` in your project"):
        await site.open()
    site.places = type(site.places)(site.kernel, user.repo)
    assert (await site.open()).repository.checkout == user.repo
    await site.remove()
    assert (user.repo / "a.txt").exists() and not site.path().parent.exists()


async def test_a_folder_is_filled_once_and_an_issues_text_stays_text(site):
    user, text = site.user, "$(touch ~/ran) `touch ~/ran` '\" ../x"
    for name in (".bash_profile", ".bashrc", "rc"):
        (user.home / name).write_text("export TOKEN=back")
    site.env["BASH_ENV"] = str(user.home / "rc")
    site.hooks(
        after_create='echo "$ORCHESTRATA_ISSUE_IDENTIFIER|$ORCHESTRATA_ISSUE_TITLE|$TOKEN|'
        '$ORCHESTRATA_WORKSPACE|$PWD" >> ~/told'
    )
    places = await asyncio.gather(site.open(text, text), site.open(text, text))
    folder = site.path(text)
    assert [place.repository.checkout for place in places] == [folder, folder]
    assert str(folder.parent) == site.workflow.workspace_root
    assert (user.home / "told").read_text() == f"{text}|{text}||{folder}|{folder}\n"
    assert not (user.home / "ran").exists()


async def test_no_two_issues_share_a_folder(site):
    site.hooks(after_create="true")
    first = await asyncio.gather(site.open("a-1"), site.open("A-1"))
    site.change(path=str(site.user.repo / "OTHER.md"))
    folders = [place.repository.checkout for place in (*first, await site.open("a-1"))]
    assert folders[0].name == "a-1" and len({each.name.lower() for each in folders}) == 3
    await site.remove(identifier="a-1")
    assert [each.exists() for each in folders] == [True, True, False]


@pytest.mark.parametrize("kind", ["file", "symlink", "folder"])
async def test_what_we_did_not_make_is_never_touched(site, kind):
    site.hooks(after_create="true")
    folder = (await site.open()).repository.checkout
    folder.rename(moved := site.user.home / "moved")
    if kind == "folder":
        site.user.git("clone", "-q", ".", str(folder))
    elif kind == "symlink":
        folder.symlink_to(moved)
    else:
        folder.write_text("mine")
    with pytest.raises(Blocked, match=f"is a {kind} that Orchestrata did not make"):
        await site.open()
    await site.remove()
    assert folder.is_file() if kind == "file" else (folder / ".git").is_dir()


async def test_a_failed_hook_says_why_and_runs_again_from_nothing(site):
    site.env["DEPLOY_TOKEN"] = "nothing-like-a-key"
    site.hooks(after_create="touch half; seq 99999; echo $DEPLOY_TOKEN; exit 3")
    with pytest.raises(Blocked, match=r"(?s)exit status 3.*99999\n\[redacted\]$") as raised:
        await site.open()
    assert len(str(raised.value)) < 2200 and not site.path().exists()
    site.hooks(after_create="git clone -q ~/nowhere .\necho carried on")
    with pytest.raises(Blocked, match="does not exist"):
        await site.open()
    site.hooks(after_create=f"false\n{site.clone}; git clone -q . vendored")
    assert not (await site.open()).dirty


async def test_a_hook_with_no_bash_says_so(tmp_path):
    issue = Issue(id="1", identifier="A-1", title="Mend it", state="Todo")
    with pytest.raises(Blocked, match="`bash`, which is not on PATH"):
        await run_after_create(Hooks("true"), tmp_path, issue, {"PATH": "/nowhere"}, Redactor())


@pytest.mark.parametrize("ending", ["exit", "timeout", "cancel"])
async def test_every_process_of_a_hook_ends_with_it(site, ending):
    marker, started = long_sleep(), site.user.home / "started"
    site.hooks(
        after_create=f"sleep {marker} & setsid sh -c 'touch ~/started; sleep {marker}' &\n"
        f"until [ -e ~/started ]; do :; done; [ {ending} = exit ] || wait",
        timeout_seconds=0.4 if ending == "timeout" else 60,
    )
    opening = asyncio.create_task(site.open())
    if ending == "cancel":
        await asyncio.to_thread(eventually, started.exists)
        opening.cancel()
    (result,) = await asyncio.gather(opening, return_exceptions=True)
    assert not processes_with(marker) and site.path().exists() == (ending == "exit")
    assert ("Raise `hooks.timeout_ms`" in str(result)) == (ending == "timeout")


_KILLED = """
import asyncio, os, pathlib, sys, msgspec
from orchestrata.domain.issues import Issue, Workflow
from orchestrata.kernel.kernel import Kernel
from orchestrata.trackers.places import Places
async def main():
    places = Places(Kernel(pathlib.Path(os.environ["ORCHESTRATA_HOME"])), pathlib.Path())
    issue = Issue(id="1", identifier="A-1", title="", state="")
    await places.open(msgspec.json.decode(sys.argv[1], type=Workflow), issue, os.environ)
asyncio.run(main())
"""


async def test_a_hook_ends_with_its_daemon_and_then_runs_again_from_nothing(site):
    marker = long_sleep()
    site.hooks(after_create=f"chmod 755 .; touch half; sleep {marker}")
    workflow = msgspec.json.encode(site.workflow)
    with subprocess.Popen([sys.executable, "-c", _KILLED, workflow], env=site.env) as daemon:
        eventually((site.path() / "half").exists)
        daemon.kill()
    eventually(lambda: not processes_with(marker))
    site.hooks(after_create=site.clone)
    unfinished = site.path().rename(site.user.home / "aside")
    site.path().mkdir()
    with pytest.raises(Blocked, match="did not make"):
        await site.open()
    unfinished.replace(site.path())
    assert (await site.open()).repository.checkout == site.path()
    assert not (site.path() / "half").exists()


@pytest.mark.parametrize("start", ["", "git init -q --object-format=sha256;"])
async def test_plain_files_become_a_first_commit_even_inside_a_repository(site, start):
    site.change(workspace_root=str(site.user.repo / "spaces"))
    site.hooks(
        after_create=f"! git rev-parse || exit; {start} mkdir node_modules inner; touch top "
        f"node_modules/x; cd inner; {site.clone}; touch local.env"
    )
    place = await site.open()
    files = place.repository.files(place.repository.state().commit)
    assert sorted(files) == ["inner/.gitignore", "inner/a.txt", "inner/b.txt", "top"]
    assert place.repository.checkout == site.path() and not place.dirty
    assert site.user.git("status", "--porcelain") == ""
    await site.remove()
    assert not site.path().exists()


async def test_a_linked_worktree_leaves_its_parent_but_a_copy_of_one_is_refused(site):
    user = site.user
    user.git("worktree", "add", "-q", "../theirs")
    site.hooks(after_create="cp -a ~/theirs/. .")
    with pytest.raises(Blocked, match="belongs to another folder"):
        await site.open()
    site.hooks(after_create='git -C ~/project worktree add -q -B issue "$PWD"')
    for _ in range(2):
        await site.open()
        await site.remove()
    assert len(user.git("worktree", "list").splitlines()) == 2
