"""What the fixture projects share.

In each, `add` is right on the base, and the tests need something that only an install provides.
"""

import io
import subprocess
import tarfile
from dataclasses import dataclass

SECRET = "decoy-4f1c9"


@dataclass
class Project:
    """`extend` adds a function and its test. `whoami` prints where the running tool lies.

    `decoys` are files of the home folder. `cached` matches installed files that the check reads.
    """

    check: str
    source: str
    extend: str
    whoami: str
    decoys: dict[str, str]
    cached: str
    runners: tuple[str, ...]


def shell(user, script, **env):
    done = subprocess.run(
        ["bash", "-ec", script], cwd=user.repo, env=user.env | env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def put_on_path(user, *folders):
    user.env["PATH"] = ":".join([*(str(user.home / each) for each in folders), user.env["PATH"]])


def tarball(files):
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w:gz") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size, member.mode = len(text), 0o755
            archive.addfile(member, io.BytesIO(text.encode()))
    return data.getvalue()
