"""Code reaches a worker that has no checkout, and comes back."""

import os
import random
import shutil

import pytest

from orchestrata.domain.errors import Blocked
from orchestrata.fleet import bundles, shipping
from orchestrata.fleet.wire.messages import Bundle
from orchestrata.workspace.repository import Repository
from support.user import User


def test_a_shallow_dirty_project_with_lfs_a_submodule_and_setup_goes_there_and_back(user, machine):
    box = machine("box")
    for each in (user, box):
        (each.bin / "git-lfs").symlink_to(shutil.which("git-lfs"))
    box.agent("""cat a.txt lib/code large.dat out/built > seen; git config user.name >> seen
        sha256sum noise > sum; git status --short -- a.txt lib large.dat >> seen
        echo new > new.dat; echo ignored > note.mine""")
    box.work(wait=False)
    library = User(user.folder / "library")
    library.commit({"code": "of the library\n"})
    user.git("lfs", "install", "--skip-repo")
    user.git("-c", "protocol.file.allow=always", "submodule", "-q", "add", library.repo, "lib")
    # It takes more pieces than may be under way at once.
    (user.repo / "noise").write_bytes(random.Random(0).randbytes(3 * 2**20))
    user.git("add", "noise")
    attributes = "*.dat filter=lfs -text\n"
    head = user.commit({".gitattributes": attributes, "large.dat": "in LFS\n", ".gitignore": "out"})
    first = user.git("rev-parse", "HEAD^")
    (user.repo / ".git/shallow").write_text(f"{head}\n")
    (user.repo / ".git/objects" / first[:2] / first[2:]).unlink()
    user.write({"a.txt": "uncommitted\n", ".git/info/exclude": "*.mine\n"})
    user.configure(setup=["mkdir out; echo by setup > out/built"])
    box.ready()

    task = user.intent("--dirty", check="sha256sum -c sum && grep -x new new.dat")

    seen = ["uncommitted", "of the library", "in LFS", "by setup", "Test"]
    assert user.file_in(task, "seen").split("\n") == seen
    assert (task["artifacts"], task["left_out"]) == (["new.dat", "seen", "sum"], ["note.mine"])
    assert user.git("show", f"{task['left_out_commit']}:note.mine") == "ignored"
    assert "oid sha256:" in user.file_in(task, "new.dat")
    user.run("approve")
    assert (user.repo / "new.dat").read_text() == "new\n"

    def stored():
        return sum(each.stat().st_size for each in box.state.glob("workers/box/projects/**/*.pack"))

    before = stored()
    user.commit({"a.txt": "later\n"})
    assert user.file_in(user.intent(check="grep later seen"), "sum") == user.file_in(task, "sum")
    assert stored() == before > 3 * 2**20


def test_a_bundle_is_gits_own_and_holds_just_what_the_other_side_lacks(tmp_path):
    ours, theirs = User(tmp_path / "ours"), User(tmp_path / "theirs")
    commits = [ours.commit({f"file{n}": f"{n}\n"}) for n in range(6)]
    source, target = (Repository.find(each.repo, each.env) for each in (ours, theirs))

    def carry(commit, haves):
        (folder := tmp_path / commit).mkdir()
        wanted = Bundle("", (commit,), haves, tuple(target.shallow()))
        header, pack, edge = bundles.write(source, wanted, 2, folder)
        with (folder / "bundle").open("w+b", buffering=0) as file:
            file.write(header + pack.read_bytes())
            bundles.read(target, file, trusted=True)
        (theirs.repo / ".git/shallow").write_text("\n".join([*target.shallow(), *edge, ""]))
        assert ours.git("bundle", "list-heads", folder / "bundle").startswith(commit)
        theirs.git("update-ref", f"refs/had/{commit}", commit)
        theirs.git("fsck", "--full")
        return int.from_bytes(pack.read_bytes()[8:12])

    assert carry(commits[4], ()) == 2 + 2 + 5
    assert carry(commits[5], (commits[4], "f" * 40)) == 3
    # We have this one behind theirs, but their history ends before it.
    assert carry(commits[1], (commits[5], commits[4])) == 2 + 2


async def test_a_bundle_past_the_limit_is_refused_before_any_of_it_is_sent(tmp_path):
    (pack := tmp_path / "pack").touch()
    os.truncate(pack, shipping.MAX_FILE_BYTES + 1)
    with pytest.raises(Blocked, match=r"the fleet carries 1 ?GiB"):
        await shipping._send(b"", pack, None, "It")
