"""A reused checkout equals a fresh one, whatever was done to it."""

import contextlib
import mmap
import os
import random
import shutil
import stat
import tempfile
from pathlib import Path

import pytest

from orchestrata.workspace import inventory, pool
from orchestrata.workspace.checkout import Checkout, remove_folder
from orchestrata.workspace.pool import Pool
from orchestrata.workspace.repository import Repository
from support.user import User

FOLDERS = ("", "a/", "a/b/", "c/", "d/")
NAMES = ("x", "y", "b", "z.txt", "big.dat")


class Rig:
    def __init__(self, folder):
        self.user = user = User(folder)
        (user.bin / "git-lfs").symlink_to(shutil.which("git-lfs"))
        user.git("lfs", "install", "--skip-repo")
        user.commit({"keep": "kept\n", "d/z.txt": "text\n", ".gitignore": "*.log\n"})
        self.pool = Pool(folder / "pool", folder / "packs")
        self.spares = folder / "pool/spares"

    def checkout(self, source=None, base="HEAD"):
        source, user = source or self.pool, self.user
        checkout = Checkout(Path(tempfile.mkdtemp(dir=user.folder), "checkout"))
        base, start = user.git("rev-parse", base, "HEAD").split()
        source.fill(checkout, Repository.find(user.repo, user.env), base, start, "task")
        return checkout

    def fresh(self, base="HEAD"):
        empty = Pool(Path(tempfile.mkdtemp(dir=self.user.folder)), self.user.folder / "packs")
        return self.checkout(empty, base)


@pytest.fixture
def rig(tmp_path, monkeypatch):
    monkeypatch.setattr(pool, "FEWEST_FILES", 1)
    return Rig(tmp_path)


def contents(tree):
    """All that a program could find there. An index holds inodes and times, which must differ."""
    found = {}
    for path in (tree, *tree.rglob("*")):
        mode = path.lstat().st_mode
        data = None
        if stat.S_ISLNK(mode):
            data = os.readlink(path)
        elif stat.S_ISREG(mode) and path.name != "index":
            data = (path.read_bytes(), path.stat().st_nlink)
        found[str(path.relative_to(tree))] = mode, data, os.listxattr(path, follow_symlinks=False)
    return found


def identity(checkout):
    status = (checkout.tree / "keep").stat()
    return status.st_ino, status.st_ctime_ns


def edit_unnoticed(path, _):
    before = path.stat()
    path.write_bytes(b"!" * before.st_size)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def edit_through_a_mapping(path, _):
    with path.open("r+b") as file, mmap.mmap(file.fileno(), 0) as mapped:
        mapped[0] ^= 1


def swap(path, other):
    aside = path.rename(path.with_name("aside"))
    other.rename(path)
    aside.rename(other)


def remove(path, _):
    remove_folder(path) if path.is_dir() else path.unlink()


def replace_with_link(path, other):
    remove(path, other)
    path.symlink_to(other)


MISCHIEF = (
    *(edit_unnoticed, edit_through_a_mapping, swap, remove, replace_with_link),
    lambda path, _: path.chmod(path.stat().st_mode ^ 0o011),
    lambda path, _: path.chmod(0),
    lambda path, _: os.setxattr(path, "user.note", b"left"),
    lambda path, _: (path.parent / "ignored.log").write_text("left"),
    lambda path, _: (path.parent / ".gitattributes").write_text("* eol=crlf\n"),
    lambda path, _: (path.parent / "empty").mkdir(),
    lambda path, _: (path.parent / ".git/hooks").mkdir(parents=True),
    lambda path, _: os.mkfifo(path.parent / "pipe"),
    lambda path, _: os.link(path, path.parent / "twin"),
)


def meddle(tree, chance):
    for act in chance.sample(MISCHIEF, 4):
        paths = [p for p in sorted(tree.rglob("*")) if not p.is_symlink() and not p.is_fifo()]
        paths = [p for p in paths if p.name != "keep" and ".git" not in p.parent.parts] or [tree]
        folders = [path for path in paths if path.is_dir()]
        for choices in (paths, folders or paths):
            with contextlib.suppress(OSError, ValueError):
                act(chance.choice(choices), chance.choice(paths))


def commit_something(user, chance):
    for _ in range(8):
        path = user.repo / (chance.choice(FOLDERS) + chance.choice(NAMES))
        with contextlib.suppress(OSError):
            if os.path.lexists(path):
                path.unlink() if path.is_symlink() else remove(path, None)
            path.parent.mkdir(parents=True, exist_ok=True)
            if (kind := chance.random()) < 0.1:
                path.symlink_to("nowhere")
            elif kind < 0.8:
                path.write_text(f"{chance.random()}\n")
                path.chmod(chance.choice([0o644, 0o755]))
    user.git("add", "-A", cwd=user.repo / "c")
    user.git("commit", "-q", "--allow-empty", "-m", "Inside", cwd=user.repo / "c")
    user.git("add", "-A")
    user.git("commit", "-qm", "More")


@pytest.mark.parametrize("seed", range(4))
def test_reused_equals_fresh(rig, seed):
    chance, user = random.Random(seed), rig.user
    user.git("init", "-q", "c")
    user.write({".gitattributes": "*.dat filter=lfs\n*.txt eol=crlf\n"})
    commit_something(user, chance)
    checkout = rig.checkout()
    for _ in range(8):
        untouched = identity(checkout)
        meddle(checkout.tree, chance)
        rig.pool.release(checkout)
        if chance.random() < 0.7:
            commit_something(user, chance)

        checkout = rig.checkout()

        assert contents(checkout.tree) == contents(rig.fresh().tree)
        assert identity(checkout) == untouched


@pytest.mark.parametrize("by", ["the user", "the agent", "a setting"])
def test_files_are_written_again_once_their_line_endings_change(rig, by):
    rig.pool.release(rig.checkout())
    if by == "a setting":
        rig.user.git("config", "core.autocrlf", "true")
    else:
        rig.user.commit({"d/.gitattributes": "* eol=crlf\n"})
    checkout = rig.checkout(base="HEAD^" if by == "the agent" else "HEAD")
    assert (checkout.tree / "d/z.txt").read_bytes() == b"text\r\n"


def test_what_a_change_added_beyond_a_sparse_checkout_does_not_stay(rig):
    rig.user.commit({"d/z.txt": "edited\n"})
    rig.user.git("sparse-checkout", "set", "a")
    first = rig.checkout(base="HEAD^")
    assert (first.tree / "d/z.txt").exists()
    rig.pool.release(first)
    assert contents(rig.checkout().tree) == contents(rig.fresh().tree)


def test_a_checkout_whose_root_was_changed_is_not_kept(rig):
    (checkout := rig.checkout()).tree.chmod(0o777)
    rig.pool.release(checkout)
    assert (checkout.folder.exists(), list(rig.spares.iterdir())) == (False, [])


@pytest.mark.parametrize("damaged", ["tree/keep", "index"])
def test_a_damaged_spare_still_gives_the_right_files(rig, damaged):
    rig.pool.release(rig.checkout())
    (spare,) = rig.spares.iterdir()
    (spare / damaged).write_text("damaged")
    assert contents(rig.checkout().tree) == contents(rig.fresh().tree)


@pytest.mark.parametrize("cause", ["restart", "expiry"])
def test_no_spare_is_used_from_before(rig, cause, monkeypatch):
    untouched = identity(first := rig.checkout())
    if cause == "expiry":
        rig.pool.expire()
    else:
        monkeypatch.setattr(pool, "_BOOT_ID", rig.user.repo / "keep")
    rig.pool.release(first)
    assert identity(rig.checkout()) != untouched


def test_the_pool_is_bounded_in_number_and_in_bytes(rig, monkeypatch):
    for checkout in [rig.checkout() for _ in range(pool.MAX_SPARES + 1)]:
        rig.pool.release(checkout)
    assert len(list(rig.spares.iterdir())) == pool.MAX_SPARES

    monkeypatch.setattr(pool, "MAX_BYTES", inventory.take(rig.fresh().tree).size * 2)
    rig.pool.release(rig.checkout())
    assert len(list(rig.spares.iterdir())) == 2


def test_a_file_system_is_trusted_only_if_it_notes_a_write_through_a_mapping():
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        (tree := Path(folder, "tree")).mkdir()
        (tree / "file").write_text("clean")
        before = inventory.take(tree)
        edit_through_a_mapping(tree / "file", None)
        assert inventory.is_reliable(tree) == (inventory.take(tree) != before)
