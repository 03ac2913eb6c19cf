"""A target is a function of a scratch folder. It gives a function of bytes, and its seeds.

That function raises only for a fault: an error that no caller expects, or a broken law.
"""

import importlib
import json

_MODULES = {
    "harnesses": ("claude", "codex", "acp"),
    "providers": ("usage", "model_request"),
    "frames": ("proxy", "mcp", "rpc"),
    "files": ("workflow", "configuration", "roadmap", "issue"),
    "checks": ("reports", "commands", "recipes"),
    "machines": ("irc", "fleet"),
}
NAMES = {name: module for module, names in _MODULES.items() for name in names}


def load(name, scratch):
    return getattr(importlib.import_module(f"targets.{NAMES[name]}"), name)(scratch)


def lines(*messages):
    return b"".join(json.dumps(each).encode() + b"\n" for each in messages)
