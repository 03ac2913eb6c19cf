"""Python, as a virtual environment, uv and pyenv lay it out."""

import os
import platform
import sys
import sysconfig
from pathlib import Path

from toolchains.project import SECRET, Project, put_on_path, shell

from support.tools import copy, tool

VERSION = platform.python_version()
FILES = {
    ".gitignore": ".venv\n",
    "pyproject.toml": """
        [build-system]
        requires = ["flit_core"]
        build-backend = "flit_core.buildapi"
        [project]
        name = "calc"
        version = "1"
        description = ""
        [tool.uv]
        environments = ["sys_platform == 'linux'"]
        [dependency-groups]
        dev = ["pytest"]
    """,
    "src/calc/__init__.py": "def add(a, b): return a + b\n",
    "tests/test_add.py": "import calc\ndef test_add(): assert calc.add(1, 2) == 3\n",
}
EXTEND = """echo 'def double(a): return 2 * a' >> {}
    echo 'def test_double(): import calc; assert calc.double(2) == 4' > tests/test_double.py"""
WHOAMI = "python -c 'import os; print(os.__file__)'"
PIP_CONF = f"[global]\nindex-url = https://me:{SECRET}@mirror.example/simple\n"
DECOYS = {".pypirc": f"[pypi]\npassword = {SECRET}\n", ".config/pip/pip.conf": PIP_CONF}
PYTEST = "lib/python*/site-packages/pytest/__init__.py"


def install_python(prefix):
    """An interpreter that finds its standard library in `prefix`, with no packages."""
    library = Path(os.__file__).parent
    copy(Path(sys.executable).resolve(), prefix / "bin" / library.name)
    for name in ("python", "python3"):
        (prefix / "bin" / name).symlink_to(library.name)
    for entry in library.iterdir():
        if entry.name not in ("site-packages", "test", "EXTERNALLY-MANAGED"):
            copy(entry, prefix / "lib" / library.name / entry.name)
    (prefix / "include").mkdir()
    if "posix_local" in sysconfig.get_scheme_names():
        # Debian's Python installs under other names than one that a version manager builds.
        (prefix / "lib" / library.name / "site-packages").mkdir()
        (prefix / "local/lib" / library.name).mkdir(parents=True)
        (prefix / "local/bin").symlink_to("../bin")
        (prefix / "local/lib" / library.name / "dist-packages").symlink_to(
            f"../../../lib/{library.name}/site-packages"
        )
    return prefix / "bin/python"


def uv(user, arguments):
    offline = f"--offline --no-index --find-links {tool('wheels')} --compile-bytecode"
    shell(user, f"{tool('uv/bin/uv')} {arguments} {offline}")


def _project(check, decoys, cached=f"project/.venv/{PYTEST}", whoami=WHOAMI, folder="src"):
    source = f"{folder}/calc/__init__.py"
    return Project(
        check, source, EXTEND.format(source), whoami, DECOYS | decoys, cached, ("pytest",)
    )


def _venv(user, arguments, install):
    shell(user, f"{install_python(user.home / 'python')} -m venv --without-pip {arguments}")
    uv(user, f"pip install pytest {install}")


def editable_venv(user):
    user.commit(FILES)
    _venv(user, ".venv", "--editable .")
    return _project("pytest -q", {"project/.venv/pip.conf": PIP_CONF})


def copied_venv(user):
    """Both the interpreter and the project are copies, and the code is in an unusual folder."""
    files = {name.replace("src/", "python/"): text for name, text in FILES.items()}
    user.commit(files)
    (link := user.repo / "src").symlink_to("python")
    _venv(user, "--copies .venv", ".")
    link.unlink()
    return _project("pytest -q", {}, folder="python")


def activated_venv(user):
    """It lies outside both the project and the home folder."""
    user.commit(FILES)
    venv = "../environments/calc"
    user.env["VIRTUAL_ENV"] = str((user.home / venv).resolve())
    user.env["PATH"] = f"{user.env['VIRTUAL_ENV']}/bin:{user.env['PATH']}"
    _venv(user, "$VIRTUAL_ENV", "--editable .")
    decoys = {f"{venv}/pip.conf": PIP_CONF, "../environments/postactivate": SECRET}
    return _project("pytest -q", decoys, f"{venv}/{PYTEST}")


def uv_project(user):
    user.commit(FILES)
    copy(tool("uv/bin/uv"), user.home / ".local/bin/uv")
    put_on_path(user, ".local/bin")
    managed = f".local/share/uv/python/cpython-{VERSION}-linux-{platform.machine()}-gnu"
    uv(user, f"sync --python {install_python(user.home / managed)}")
    user.git("add", "uv.lock")
    user.git("commit", "-qm", "Lock")
    decoys = {
        ".local/share/uv/credentials/credentials.toml": f'password = "{SECRET}"\n',
        ".config/uv/uv.toml": f'[[index]]\nurl = "https://me:{SECRET}@mirror.example/simple"\n',
        ".cache/uv/other-project": SECRET,
    }
    return _project("uv run pytest -q", decoys, whoami=f"uv run {WHOAMI}")


def pyenv(user, install="--editable ."):
    user.commit(FILES | {".python-version": f"{VERSION}\n"})
    root, version = user.home / ".pyenv", f".pyenv/versions/{VERSION}"
    copy(tool("pyenv/libexec"), root / "libexec")
    (root / "bin").mkdir()
    (root / "bin/pyenv").symlink_to("../libexec/pyenv")
    uv(user, f"pip install --python {install_python(user.home / version)} pytest {install}")
    user.env["PYENV_ROOT"] = str(root)
    put_on_path(user, ".pyenv/shims", ".pyenv/bin")
    shell(user, "pyenv rehash")
    return _project("pytest -q", {f"{version}/pip.conf": PIP_CONF}, f"{version}/{PYTEST}")


def pyenv_with_a_copy(user):
    return pyenv(user, ".")
