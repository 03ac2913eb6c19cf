"""Optional parts, which are imported when first needed."""

import importlib
from types import ModuleType

from orchestrata.domain.errors import UsageError


def needing(extra: str, module: str) -> ModuleType:
    """Import a module that needs an extra's libraries. In the daemon, call it off the loop."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise UsageError(
            f"That needs the extra `{extra}`: the module {error.name} is missing.",
            f"Install it with: {_install_command(extra)}",
        ) from error


def _install_command(extra: str) -> str:
    """It names the extra's libraries, not `orchestrata[extra]`.

    This copy's source may be gone, and a registry's package of our name may be someone else's.
    """
    import shlex
    import sys
    from importlib import metadata, util

    listed = (each.partition(";") for each in metadata.requires("orchestrata") or ())
    wanted = [library for library, _, marker in listed if f"extra == '{extra}'" in marker]
    if util.find_spec("pip"):
        return shlex.join([sys.executable, "-m", "pip", "install", *wanted])
    return shlex.join(["uv", "pip", "install", "--python", sys.executable, *wanted])
