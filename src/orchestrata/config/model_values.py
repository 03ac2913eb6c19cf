"""Readers for the settings of roles and models."""

import contextlib
import re
from typing import get_args

from msgspec.structs import replace

from orchestrata.config.node import Node, harmless
from orchestrata.config.settings import FREE, ModelFacts, ModelPrice, Role
from orchestrata.config.values import Readers, count, parsed, read_fields, switch
from orchestrata.domain.usage import Strategy

MODEL_CURE = "Write the provider and then its name for the model, as in openai/gpt-5-mini."

_MODEL = re.compile(r"\w[\w.-]*/[!-~]{1,256}")


def is_model(text: str) -> bool:
    return _MODEL.fullmatch(text) is not None


def role(node: Node, below: Role) -> tuple[Role, tuple[str, ...]]:
    """The role, and the fields that were written. A list is the main model and its backups."""
    if isinstance(node.value, dict) or node.null or not node.value:
        given = read_fields(node, _ROLE)
    else:
        main, *backups = _models(node)
        given = {"model": main, "backups": tuple(backups)}
    merged = replace(below, **given)
    if merged.backups and not merged.model:
        raise node.error("has `backups` but no `model`", "Name the main model too.")
    return merged, tuple(given)


def models(node: Node) -> dict[str, ModelFacts]:
    return {
        name: ModelFacts(**read_fields(entry, _FACTS)) for name, entry in node.entries().items()
    }


def _model(node: Node) -> str:
    if not is_model(node.filled()):
        raise node.error(f"has `{harmless(node.filled())}`, which names no provider", MODEL_CURE)
    return node.filled()


def _models(node: Node) -> tuple[str, ...]:
    return tuple(map(_model, node.items()))


def _strategy(node: Node) -> str:
    return replace(node, value=re.sub("[- ]", "_", node.filled())).one_of(get_args(Strategy))


def _price(node: Node) -> ModelPrice:
    if node.value in ("free", "0"):
        return FREE
    rates = read_fields(node, dict.fromkeys(ModelPrice.__struct_fields__, _rate))
    if not {"input", "output"} <= rates.keys():
        raise node.error(
            "needs both `input` and `output`",
            "Give dollars for a million tokens, as in {input: 3, output: 15}, or write `free`.",
        )
    return ModelPrice(**rates)


def _rate(node: Node) -> float:
    return _between(node, 1e6, "dollars for a million tokens, such as 0.25")


def _between(node: Node, most: float, wanted: str) -> float:
    def number_in(text: str) -> float:
        with contextlib.suppress(ValueError):
            if 0 <= (number := float(text.strip().removeprefix("$"))) <= most:
                return number
        raise ValueError(wanted)

    return parsed(node, number_in)


_ROLE: Readers = {
    "model": _model,
    "backups": _models,
    "strategy": _strategy,
    "free_only": switch,
}
_FACTS: Readers = {
    "price": _price,
    "quality": lambda node: _between(node, 1, "a number from 0 to 1"),
    "window": count,
}
