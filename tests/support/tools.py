"""The tools that `scripts/toolchains.sh` installs."""

import shutil
import subprocess
from pathlib import Path

from support.user import ROOT, TOOL_PATH


def tool(name):
    path = ROOT / ".tools" / name
    assert path.exists(), "run scripts/test, which installs the toolchains"
    return path.resolve()


def node_prefix():
    return Path(shutil.which("node", path=TOOL_PATH) or shutil.which("node")).resolve().parents[1]


def copy(source, target):
    """By hard links where it can, so nothing may write to the copy's files."""
    target.parent.mkdir(parents=True, exist_ok=True)
    if subprocess.run(["cp", "-alT", source, target], capture_output=True).returncode:
        subprocess.run(["cp", "-afT", source, target], check=True)
    return target


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).unlink(missing_ok=True)
        (folder / name).write_text(text)
