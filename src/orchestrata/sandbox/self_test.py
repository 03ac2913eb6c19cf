"""Trying the sandbox on this machine, with bait of our own and an allowed twin for each refusal."""

import contextlib
import os
import socket
import tempfile
from pathlib import Path

from orchestrata.config.settings import Limits
from orchestrata.config.system import RUN_FOLDER
from orchestrata.sandbox.process import Stopped, start
from orchestrata.sandbox.profile import PYTHON, Mount, Profile

_PORT = 18436
_PROBE = RUN_FOLDER / "probe.py"
_MUST = {
    "write-inside": "write to its workspace",
    "read-shown": "read a folder that it was given",
    "own-port": "reach its own port",
}
_MUST_NOT = {
    "read-outside": "read a file outside",
    "write-outside": "write outside",
    "write-shown": "write to a read-only folder",
    "host-port": "reach a port of this machine",
    "host-socket": "reach a Unix socket of this machine",
    "signal": "signal a process outside",
}


async def flaws(host_path: str | None) -> list[str]:
    """What the sandbox gets wrong. Raises `Blocked` if it does not even start."""
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory())).resolve()
        for name in ("work", "shown", "outside"):
            (folder / name).mkdir()
            (folder / name / "file").touch()
        port = stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
        unix = stack.enter_context(socket.socket(socket.AF_UNIX))
        unix.bind(str(folder / "s"))
        unix.listen()
        work, shown = folder / "work", folder / "shown"
        profile = Profile(
            cwd=work,
            home=Path("/home/agent"),
            env={"OWN": f"127.0.0.1:{_PORT}"},
            mounts=(Mount(work, work, writable=True), Mount(shown, shown)),
            files={_PROBE: Path(__file__).with_name("probe.py").read_bytes()},
            ports=(_PORT,),
            limits=Limits(timeout=30),
            host_path=host_path,
        )
        argv = [PYTHON, "-I", "-S", str(_PROBE), str(folder), str(port), str(os.getpid())]
        async with start(profile, argv, merge_stderr=True) as sandbox:
            try:
                said = (await sandbox.bounded(sandbox.pipe.read_line()) or b"").decode()
            except Stopped as stopped:
                said = str(stopped)
        if not said.startswith("could:"):
            return [f"cannot run Python ({said})"]
        # Writing to a scratch folder that has an outside one's name does no harm.
        could = {*said.split()} - ({"write-outside"} - {*os.listdir(folder / "outside")})
    return [
        *(f"cannot {what}" for name, what in _MUST.items() if name not in could),
        *(f"can {what}" for name, what in _MUST_NOT.items() if name in could),
    ]
