"""`codex.command` as an agent's `command`, `flags` and `model`. The driver adds `app-server`."""

import itertools
import os
import re
import shlex
from collections.abc import Mapping

from orchestrata.config.harnesses import HARNESSES
from orchestrata.config.node import Node
from orchestrata.config.values import command
from orchestrata.config.variables import VARIABLE
from orchestrata.domain.errors import UsageError
from orchestrata.domain.shell_words import words_of
from orchestrata.trackers.workflow.values import made, resolved

_SERVER = "app-server"
_ENDS_IN_SERVER = re.compile(rf"(.*\S)\s+{_SERVER}", re.DOTALL)
_PROGRAM = re.compile(rf'("?)(?:{VARIABLE.pattern})[\w./-]*\1(?=\s)', re.ASCII)
_SHELL = re.compile(r"(.*/)?(ba|z)?sh -l?c")
_CODEX = re.compile(r"([^=]*/)?codex")
_MODEL_SETTING = re.compile(r"""model\s*=\s*(["']?)(.+?)\1""")


def from_shell_string(node: Node, env: Mapping[str, str]) -> dict[str, Node]:
    """A variable that names the program is the user's. Any other is left to the sandbox's shell."""
    if isinstance(node.value, list):
        return from_words(node, command(node))
    text = node.filled().replace("\\\n", "")
    if found := _PROGRAM.match(text):
        program = resolved(made(node, found[0].strip('"')), env)
        if program is None:
            raise node.error(f"uses {found[0]}, which is not set", "Set it, or write `codex`.")
        text = shlex.quote(program) + text[found.end() :]
    try:
        words = command(made(node, text))
    except UsageError:
        return _in_shell(node, text)
    if len(words) == 3 and _SHELL.fullmatch(" ".join(words[:2])):
        return from_shell_string(made(node, words[2]), env)
    # Any other program may be a script that starts it.
    if _SERVER not in words and os.path.basename(words[0]) in HARNESSES:
        raise node.error(
            f"does not start `codex {_SERVER}`",
            f"End it with `{_SERVER}`. For another harness, write an entry under `agents`.",
        )
    return from_words(node, words)


def from_words(node: Node, words: tuple[str, ...]) -> dict[str, Node]:
    """Codex takes its settings before the subcommand too, but `app-server` ignores `--model`."""
    words = words[1:] if words[0] == "exec" and words[1:] else words
    kept: list[str] = ["env"] if re.match(r"\w+=", words[0]) else []
    model, rest = None, iter(words)
    for word in rest:
        flag, equals, attached = word.partition("=")
        if flag in ("--model", "-m", "--listen") and not _is_python(kept):
            value = attached if equals else next(rest, "")
            if flag == "--listen" and value != "stdio://":
                raise node.error("makes Codex listen on a socket", "Remove `--listen`.")
            model = model if flag == "--listen" else value
        elif word not in (_SERVER, "--analytics-default-enabled"):
            kept.append(word)
    fields = {"model": made(node, model)} if (model := model or _model_set_in(kept)) else {}
    end = next((n + 1 for n, word in enumerate(kept) if _CODEX.fullmatch(word)), len(kept))
    for name, part in (("command", kept[:end]), ("flags", kept[end:])):
        if part not in ([], ["codex"]):
            fields[name] = made(node, [made(node, word) for word in part])
    return fields


def _is_python(words: list[str]) -> bool:
    """After `python`, `-m` names a module and not a model."""
    return bool(words and re.fullmatch(r"(.*/)?python[\d.]*", words[-1]))


def _model_set_in(words: list[str]) -> str | None:
    found = [_MODEL_SETTING.fullmatch(word.removeprefix("--config=")) for word in words]
    return next((each[2] for each in reversed(found) if each), None)


def _in_shell(node: Node, text: str) -> dict[str, Node]:
    try:
        words = words_of(text)
    except ValueError:
        raise node.error("has a quote that is never closed", "Close it.") from None
    if not (found := _ENDS_IN_SERVER.fullmatch(text)):
        raise node.error(
            f"needs a shell, and does not end in `{_SERVER}`", "Put its flags before that word."
        )
    shell = ("bash", "-c", f'{found[1]} "$@"', "codex")
    fields = {"command": made(node, [made(node, word) for word in shell])}
    model = dict(itertools.pairwise(words)).get("--model") or _model_set_in(words)
    return fields | ({"model": made(node, model)} if model and "$" not in model else {})
