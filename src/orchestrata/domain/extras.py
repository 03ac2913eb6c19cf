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
    """It names the source that this copy came from, as the bare name may be a stranger's."""
    import json
    import shlex
    import sys
    from importlib import metadata, util

    origin = json.loads(metadata.distribution("orchestrata").read_text("direct_url.json") or "{}")
    wanted = f"orchestrata[{extra}]"
    if vcs := origin.get("vcs_info"):
        wanted += f" @ {vcs['vcs']}+{origin['url']}@{vcs['commit_id']}"
    elif origin:
        wanted += f" @ {origin['url']}"
    editable = ["--editable"] if origin.get("dir_info", {}).get("editable") else []
    if util.find_spec("pip"):
        return shlex.join([sys.executable, "-m", "pip", "install", *editable, wanted])
    return shlex.join(["uv", "pip", "install", "--python", sys.executable, *editable, wanted])
