"""Reading a check, as far as that is certain without running it."""

import os
import re
import shlex
from collections.abc import Sequence

_INTERPRETER = re.compile(r"(ba|da|z)?sh|python[\d.]*|node|ruby|perl|php|deno|bun")
_ASSIGNMENT = re.compile(r"\w+=")
_SEPARATORS = {"&&", ";", "|", "("}
# After one of these, what a name refers to can no longer be told from the text.
_OPAQUE = {
    *(".", "source", "export", "eval", "exec", "alias", "function", "cd", "pushd", "{", "!"),
    *("if", "for", "while", "until", "case"),
}
_BUILTINS = {
    *(":", "[", "[[", "test", "true", "false", "echo", "printf", "exit", "set", "unset", "read"),
    *("command", "type", "trap", "ulimit", "umask", "wait", "pwd", "kill", "shift", "hash", "time"),
}


def simple_commands(check: str) -> list[list[str]]:
    """The commands that the check begins with, each from its program on."""
    lexer = shlex.shlex(check.strip().partition("\n")[0], posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        words = list(lexer)
    except ValueError:
        return []
    commands: list[list[str]] = [[]]
    for word in words:
        starting = not commands[-1]
        if word in _SEPARATORS:
            commands.append([])
        elif word in ("||", "()", "<<") or (starting and _is_opaque(word)):
            commands.pop()
            break
        elif not (starting and _ASSIGNMENT.match(word)):
            commands[-1].append(word)
    return [command for command in commands if command and command[0] not in _BUILTINS]


def _is_opaque(word: str) -> bool:
    if _ASSIGNMENT.match(word):
        return word.startswith("PATH=") or bool(re.search(r"[$`]", word))
    return word in _OPAQUE or not re.fullmatch(r"[^$`*?~<>&)]*[^$`*?~<>&)\d]+[\d]*", word)


def executed(command: Sequence[str]) -> list[str]:
    """The program and, if it is an interpreter, the script that it is given."""
    program, *arguments = command
    if _INTERPRETER.fullmatch(os.path.basename(program)):
        for argument in arguments:
            if argument in ("-c", "-m", "-p", "-ec", "-lc") or (
                argument == "-e" and "sh" not in program
            ):
                break
            if not argument.startswith("-"):
                return [program, argument]
    return [program]


def python_module(command: Sequence[str]) -> str | None:
    """The module of a `python -m MODULE` command."""
    if (
        len(command) > 2
        and command[1] == "-m"
        and os.path.basename(command[0]).startswith("python")
    ):
        return command[2]
    return None
