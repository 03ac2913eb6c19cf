"""Which test runners a check starts, by itself or through scripts and recipes."""

import functools
import json
import posixpath
import re
from collections.abc import Iterable, Iterator

from orchestrata.kernel.environment.check_commands import executed
from orchestrata.workspace.repository import Repository

_RUNNERS = {
    "pytest": r"pytest|py\.test",
    "unittest": r"unittest|(?:manage\.py|django|django-admin) test",
    "jest": r"jest|(?:react-scripts|craco) test",
    "vitest": r"vitest",
    "cargo": r"cargo(?: [+-]\S+)* (?:test|t)",
    "go": r"go test",
}
_LAUNCHER = (
    r"env|time|timeout|nice|exec|command|xvfb-run|cross-env|npx|bunx|uvx|node|python[\d.]*"
    r"|(?:uv|poetry|pdm|hatch|pipenv|rye|pixi|coverage) run|(?:npm|pnpm|yarn|pyenv) exec|pnpm|yarn"
)
_OPTION = (
    r"--(?:with|extra|group|python|project|directory|package|source|env-file) \S+|-[WX] \S+"
    r"|-(?!c )\S+|\d\S*"
)
_FOLDER = r"(?:[^\s=]*/)?"
_LEAD = rf"(?:\w+=\S* |{_FOLDER}(?:{_LAUNCHER}) (?:(?:{_OPTION}) )*)*?{_FOLDER}"
_LAUNCHED = re.compile(rf"(?:\w+=\S* |(?:source|\.|{_FOLDER}(?:{_LAUNCHER})) (?:(?:{_OPTION}) )*)*")
_STARTS = {runner: re.compile(rf"{_LEAD}(?:{form})(?= |$)") for runner, form in _RUNNERS.items()}
_MENTIONS = {
    runner: re.compile(rf"(?<!import )(?<!from )\b(?:{form})(?:\.main)?(?![\w.-])")
    for runner, form in _RUNNERS.items()
}
_RUNS_NO_TEST = re.compile(
    r" (--(version|help|collect-only|co|no-run|list|listTests|showConfig)|-h|-list)(?=[ =]|$)"
    r"|go test( .*)? -c\b|vitest (list|bench)\b"
)
_WRAPPER = re.compile(
    rf"{_LEAD}(npm|pnpm|yarn|bun|turbo|lerna|nx|run-s|run-p|npm-run-all|g?make|tox|nox|just|task)"
    r"(?: |$)(.*)"
)
_RECIPE_FILES = {
    "tox": ("tox.ini", "tox.toml", "pyproject.toml", "setup.cfg"),
    "nox": ("noxfile.py",),
    "just": ("justfile", "Justfile"),
    "task": ("Taskfile.yml", "Taskfile.yaml"),
}
_ELSEWHERE = re.compile(r"-[rCFfw]$|--(recursive|filter|workspace|ws|prefix|dir|cwd|file)")
_QUOTED = re.compile(r"""'[^'\n]*'|"[^"\n]*"|(?<!\S)#.*""")
_SEPARATOR = re.compile(r"[;|&()`\n]+|\b(?:if|then|else|do) ")
_VARIABLE = re.compile(r"^(?:export +)?(\w+) *[:?+]*= *(.*)", re.MULTILINE)
_REFERENCE = re.compile(r"\$[({](\w+)[)}]")
_RULE = re.compile(r"^([\w./ -]++)::?(?![:=])(.*)((?:\n(?:\t.*|#.*|$))*)", re.MULTILINE)
_MAX_FILES, _MAX_CHARS, _MAX_COMMAND_CHARS = 50, 256 * 1024, 400
_MAX_RECIPES = 250

# A runner, and whether the check surely starts it. Of a script we know only that it may.
_Found = Iterator[tuple[str, bool]]


class Recipes:
    """One commit's package scripts, Makefiles and scripts, read only when a check leads to them."""

    def __init__(self, repository: Repository, commit: str) -> None:
        self._repository = repository
        self._commit = commit
        self._started: set[str] = set()
        self._text = functools.cache(self._read)

    def runners(self, check: str) -> dict[str, bool]:
        """Each runner that the check may start, and whether it surely does."""
        return dict(sorted(self._follow(check, set())))

    def scripts(self, check: str) -> set[str]:
        """The files that the check may run, each from a folder that is not known."""
        self._started.clear()
        self.runners(check)
        return set(self._started)

    def _follow(self, text: str, seen: set[str]) -> _Found:
        if text in seen or len(seen) > _MAX_RECIPES:
            return
        seen.add(text)
        at_root = True
        for part in _SEPARATOR.split(_QUOTED.sub(_unquoted, text.replace("\\\n", " "))):
            command = " ".join(part.split()).lstrip("@+-{ ")[:_MAX_COMMAND_CHARS]
            at_root = at_root and not command.startswith(("cd ", "pushd "))
            if not command or _RUNS_NO_TEST.search(command):
                continue
            if words := _LAUNCHED.sub("", command, count=1).split():
                name = posixpath.normpath(executed(words)[-1])
                module = name.replace(".", "/")
                self._started |= {name, f"{module}.py", f"{module}/__main__.py"}
            if started := [runner for runner, form in _STARTS.items() if form.match(command)]:
                yield started[0], True
            elif wrapper := _WRAPPER.match(command):
                yield from self._through(wrapper[1], wrapper[2].split(), at_root, seen)
            else:
                yield from self._in_scripts(command.split())

    def _through(self, tool: str, words: list[str], at_root: bool, seen: set[str]) -> _Found:
        if tool in _RECIPE_FILES:
            yield from self._mentioned(_RECIPE_FILES[tool])
            return
        is_make = tool.endswith("make")
        names = ("GNUmakefile", "makefile", "Makefile") if is_make else ("package.json",)
        is_sure = at_root and not any(map(_ELSEWHERE.match, words))
        is_sure = is_sure and tool not in ("turbo", "lerna", "nx")
        everywhere = (path for path in self._files if posixpath.basename(path) in names)
        for path in names if is_sure else list(everywhere)[:_MAX_FILES]:
            for recipe in (_make_recipes if is_make else _package_scripts)(self._text(path), words):
                yield from ((name, sure and is_sure) for name, sure in self._follow(recipe, seen))

    def _in_scripts(self, words: list[str]) -> _Found:
        program, *script = executed([word for word in words if "=" not in word] or words)
        yield from self._mentioned(script or [program] * ("/" in program))

    def _mentioned(self, paths: Iterable[str]) -> _Found:
        for text in map(self._text, paths):
            yield from ((runner, False) for runner, form in _MENTIONS.items() if form.search(text))

    @functools.cached_property
    def _files(self) -> dict[str, str]:
        return self._repository.files(self._commit)

    def _read(self, path: str) -> str:
        blob = self._files.get(posixpath.normpath(path))
        return self._repository.blob(blob)[:_MAX_CHARS].decode(errors="replace") if blob else ""


def _unquoted(quoted: re.Match[str]) -> str:
    """Quoted text becomes one word, which cannot be taken for a command."""
    return "" if quoted[0].startswith("#") else re.sub(r"[^\w./:-]", "_", quoted[0][1:-1])


def _package_scripts(manifest: str, words: list[str]) -> list[str]:
    try:
        scripts = dict(json.loads(manifest)["scripts"])
    except (ValueError, LookupError, TypeError, RecursionError):
        return []
    own = words[: words.index("--")] if "--" in words else words
    names = [stage + word for word in own for stage in ("pre", "", "post")]
    return [str(scripts[name]) for name in names + ["test"] * ("t" in own) if name in scripts]


def _make_recipes(makefile: str, words: list[str]) -> Iterator[str]:
    """Each goal's commands, with its prerequisites as one more call of make."""
    makefile = makefile.replace("\\\n", " ")
    variables = {"MAKE": "make", **dict(_VARIABLE.findall(makefile))}
    rules = [rule for rule in _RULE.findall(makefile) if not rule[0].startswith(".")]
    goals = {word for word in words if not re.search(r"^-|^\d+$|=", word)}
    for targets, head, body in rules if goals else rules[:1]:
        if not goals or goals.intersection(targets.split()):
            needs, _, inline = head.partition("#")[0].partition(";")
            recipe = f"{inline}\n{body}" + (f"\nmake {needs}" if needs.strip() else "")
            for _depth in range(3):
                recipe = _expanded(recipe, variables)
            yield recipe


def _expanded(recipe: str, variables: dict[str, str]) -> str:
    room = _MAX_CHARS

    def value(name: re.Match[str]) -> str:
        nonlocal room
        room -= len(text := variables.get(name[1], "")[:room])
        return text

    return _REFERENCE.sub(value, recipe)[:_MAX_CHARS]
