"""Reading a check, as far as that is certain without running it."""

import os
import re
import shlex
from collections.abc import Sequence

_INTERPRETER = re.compile(r"(ba|da|z)?sh|python[\d.]*|node|ruby|perl|php|deno|bun")
_ASSIGNMENT = re.compile(r"\w+=")
_WORD = r"""(?:[^\s'"\\;&|()<>]|\\.|'[^']*'|"(?:[^"\\]|\\.)*")+"""
_TOKEN = re.compile(rf"#.*|\d*[<>]+&?|&>|&&|\|\||{_WORD}|\S", re.DOTALL)
_PLAIN_NAME = re.compile(r"""[\w./+@:'" -]+|\[""")
_SEPARATORS = {"&&", ";", "|"}
_UNREADABLE = {"||", "(", "'", '"', "\\"}
# After one of these, what a name refers to can no longer be told from the text.
_OPAQUE = {
    *(".", "source", "export", "eval", "exec", "alias", "function", "pushd"),
    *("if", "for", "while", "until", "case"),
}
_BUILTINS = {
    *(":", "[", "test", "true", "false", "echo", "printf", "exit", "set", "unset", "read"),
    *("command", "type", "trap", "ulimit", "umask", "wait", "pwd", "kill", "shift", "hash", "time"),
}


def simple_commands(check: str) -> list[list[str]]:
    """The commands that the check begins with, each from its program on."""
    commands: list[list[str]] = [[]]
    for token in _TOKEN.findall(check.strip().partition("\n")[0]):
        starting = not commands[-1]
        if token in _SEPARATORS:
            commands.append([])
        elif token in _UNREADABLE or "`" in token or (starting and _is_opaque(token)):
            commands.pop()
            break
        elif not token.startswith("#") and not (starting and _ASSIGNMENT.match(token)):
            commands[-1] += shlex.split(token)
    commands = [command for command in commands if command and command[0] not in _BUILTINS]
    # After a `cd`, only a program on PATH is still certain.
    moved = next((n for n, command in enumerate(commands) if command[0] == "cd"), len(commands))
    later = (command[:1] for command in commands[moved:] if "/" not in command[0])
    return [*commands[:moved], *(command for command in later if command != ["cd"])]


def _is_opaque(token: str) -> bool:
    if _ASSIGNMENT.match(token):
        return token.startswith("PATH=")
    return token in _OPAQUE or not _PLAIN_NAME.fullmatch(token)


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
