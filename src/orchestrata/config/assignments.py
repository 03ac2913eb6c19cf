"""The file of roles that `models assign` keeps."""

import re
from pathlib import Path
from typing import Any

from orchestrata.config.load import Configuration
from orchestrata.config.model_values import MODEL_CURE, is_model
from orchestrata.config.node import Node, harmless
from orchestrata.config.private_files import write_private
from orchestrata.config.spelling import suggest
from orchestrata.domain.errors import UsageError
from orchestrata.domain.model_requests import Assign

_HEADING = "# `orchestrata models assign` rewrites this file. Its roles override config.yaml's.\n"


def assign(file: Path, configuration: Configuration, request: Assign) -> None:
    """Rewrite one role in `file`. `configuration` is the user's own, with no project's."""
    import yaml

    from orchestrata.config.document import parse

    _check(configuration, request)
    document = (_plain(parse(file, file.read_bytes())) if file.exists() else None) or {}
    roles = document["roles"] = document.get("roles") or {}
    before = roles.pop(request.role, {})
    if not request.clear:
        roles[request.role] = _fields(before) | _changes(request)
    text = _HEADING + yaml.safe_dump(document, sort_keys=False, allow_unicode=True)
    try:
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_private(file, text.encode())
    except OSError as error:
        raise UsageError(
            f"{file} cannot be written: {error.strerror}.", "Set `roles` in config.yaml instead."
        ) from None


def _plain(node: Node) -> Any:
    if isinstance(node.value, dict):
        return {name: _plain(each) for name, each in node.value.items() if not each.null}
    return list(map(_plain, node.value)) if isinstance(node.value, list) else node.value


def _fields(role: Any) -> dict[str, Any]:
    if isinstance(role, dict) or not role:
        return role or {}
    main, *backups = role if isinstance(role, list) else [role]
    return {"model": main, "backups": backups}


def _changes(request: Assign) -> dict[str, Any]:
    changes: dict[str, Any] = {}
    if request.models:
        changes = {"model": request.models[0], "backups": list(request.models[1:])}
    changes |= {"strategy": request.strategy, "free_only": request.free_only}
    return {name: value for name, value in changes.items() if value is not None}


def _check(configuration: Configuration, request: Assign) -> None:
    if not re.fullmatch(r"\w[\w.-]*", request.role):
        raise UsageError(
            f"`{harmless(request.role)}` cannot be the name of a role.",
            "Give the role first, as in `orchestrata models assign coder PROVIDER/MODEL`.",
        )
    if request.clear == bool(_changes(request)):
        raise UsageError("Give either models and options, or --clear.")
    providers = configuration.settings.providers
    for model in request.models:
        if not is_model(model):
            raise UsageError(f"`{harmless(model)}` names no provider.", MODEL_CURE)
        if (source := model.partition("/")[0]) not in providers:
            raise UsageError(
                f"Your config.yaml has no provider `{harmless(source)}`.",
                suggest(source, providers),
            )
