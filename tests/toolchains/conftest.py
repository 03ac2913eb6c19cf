import shutil

import pytest
from e2e.conftest import newcomer  # noqa: F401


@pytest.fixture
def user(newcomer):  # noqa: F811
    """A user with the system's programs on `PATH`, and none of our own environment's."""
    newcomer.env["PATH"] = f"{newcomer.bin}:/usr/bin:/bin"
    yield newcomer
    # The toolchains are gigabytes where they could not be linked.
    shutil.rmtree(newcomer.home, ignore_errors=True)


@pytest.fixture
def no_overlays(user):
    """Bubblewrap refuses overlays, as it does before 0.11 and on some file systems."""
    real = (program := user.bin / "bwrap").resolve()
    program.unlink()
    user.write(
        {program: f'#!/bin/sh\ncase "$*" in *--overlay-src*) exit 1; esac\nexec {real} "$@"'}
    )
