"""The sandbox by itself: its system calls, its mounts, and the tools that it finds."""

import asyncio
import os
import sys
from pathlib import Path

import pytest

from orchestrata.domain.errors import Blocked
from orchestrata.sandbox import process
from orchestrata.sandbox.process import confine
from orchestrata.sandbox.profile import Mount, Profile
from orchestrata.sandbox.toolchain import find_toolchain
from support.user import eventually, processes_with

PYTHON = os.path.realpath(sys.executable)


async def output_of(*argv, **profile):
    profile = Profile(**{"cwd": Path("/"), "home": Path("/home/agent"), **profile})
    async with confine(profile, argv, merge_stderr=True) as sandbox:
        lines = []
        while (line := await sandbox.pipe.read_line()) is not None:
            lines.append(line.decode())
    return "\n".join(lines)


async def test_the_user_is_never_root_and_has_no_privilege():
    script = "id -u; grep CapEff /proc/self/status; unshare -U true 2>/dev/null || echo refused"
    user, _, capabilities, nested = (await output_of("sh", "-c", script)).split()
    assert (user != "0", int(capabilities, 16), nested) == (True, 0, "refused")


async def test_only_ordinary_socket_families_can_be_made():
    program = """import errno, socket
for family in (socket.AF_UNIX, socket.AF_INET, socket.AF_PACKET):
    try: socket.socket(family, socket.SOCK_DGRAM); print("made")
    except OSError as error: print(errno.errorcode[error.errno])"""
    assert (await output_of(PYTHON, "-c", program)).split() == ["made", "made", "EAFNOSUPPORT"]


async def test_the_command_inherits_only_its_three_streams_and_default_signals():
    assert await output_of("sh", "-c", "ls /proc/$$/fd") == "0\n1\n2"
    assert await output_of("sh", "-c", "yes | head -1") == "y"


async def test_a_missing_program_is_named():
    assert await output_of("absent") == "absent: not found in the sandbox"


async def test_a_symlink_left_at_a_mount_point_is_not_followed(tmp_path):
    home, elsewhere = tmp_path / "home", tmp_path / "elsewhere"
    home.mkdir()
    elsewhere.mkdir()
    options = {
        "mounts": (Mount(home, Path("/home/agent"), writable=True),),
        "files": {Path("/home/agent/.tool/settings"): b"ours"},
    }
    swap = f"cat ~/.tool/settings; mv ~/.tool ~/old; ln -s /oldroot{elsewhere} ~/.tool"
    assert await output_of("sh", "-c", swap, **options) == "ours"

    with pytest.raises(Blocked, match="symlink is in the way"):
        await output_of("true", **options)

    assert list(elsewhere.iterdir()) == []


INSTALLS = {
    "a symlink to one file": (".local/share/tool/versions/1.0", None),
    "an npm launcher": (".npm/lib/node_modules/tool/bin/run", ".npm/lib/node_modules/other/data"),
    "a virtual environment": (".local/pipx/tool/bin/run", ".local/pipx/tool/pyvenv.cfg"),
    "a standalone Rust": ("rust/bin/run", "rust/lib/rustlib/components"),
    "a standalone Codex": (".codex/packages/1/bin/run", ".codex/packages/1/codex-package.json"),
}
DECOYS = (
    ".netrc",
    ".local/share/keyring",
    ".local/share/tool/token",
    ".npm/rc",
    ".codex/auth.json",
)


@pytest.mark.parametrize("install", INSTALLS)
async def test_a_tool_on_the_path_runs_and_its_neighbours_stay_hidden(tmp_path, install):
    home, (program, needed) = tmp_path / "home", INSTALLS[install]
    files = dict.fromkeys(DECOYS, "decoy") | ({needed: ""} if needed else {})
    files[program] = f"#!/bin/sh\ncat {home / needed if needed else '/dev/null'} && echo works\n"
    for name, text in files.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(text)
    (home / program).chmod(0o755)
    for folder in ("bin", "lib", "include"):
        (home / ".local" / folder).mkdir()
    (home / "current").symlink_to(program)
    (home / ".local/bin/tool").symlink_to("../../current")

    path = f"{home}/.local/bin:{home}"
    toolchain = find_toolchain({"PATH": path}, home, tmp_path / "project")
    script = f"tool; grep -rs decoy {home}"

    assert (
        await output_of("sh", "-c", script, env=toolchain.env, exposed=toolchain.exposed) == "works"
    )


async def test_a_sandbox_that_is_cancelled_as_it_starts_ends_at_once(tmp_path, monkeypatch):
    monkeypatch.setattr(process, "_START_SECONDS", 3600)
    files = {tmp_path / "marker": b""}
    for delay in range(100):
        starting = asyncio.create_task(output_of("sleep", "600", files=files))
        await asyncio.sleep(delay / 5000)
        starting.cancel()
        await asyncio.wait([starting], timeout=30)
        assert starting.done()
    eventually(lambda: not processes_with(f"{tmp_path}/marker"))
