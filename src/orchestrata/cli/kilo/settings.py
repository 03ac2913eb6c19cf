"""Our entries in Kilo's global settings."""

import contextlib
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from orchestrata.cli.kilo import jsonc
from orchestrata.cli.kilo.receipt import Change, Receipt, Registration, replace_file
from orchestrata.domain.errors import UsageError
from orchestrata.domain.places import home_folder

PROVIDER = "freeauto"

Key = tuple[str, str]

_PROVIDER, _SERVER = ("provider", PROVIDER), ("mcp", "orchestrata")
# The last rule that matches wins, and a permission's name is a pattern too. So ours have a name of
# their own, at the end. `bash` must stand before it, for Kilo to put its "always allow" rules in.
# Without a `bash`, Kilo would also take a new user for an old one, and allow every command.
_SHELL, _RULES = ("permission", "bash"), ("permission", "bash*")
# Kilo writes to the first that exists, and merges them all in the order of `_MERGED`.
_FILES = ("kilo.jsonc", "kilo.json", "opencode.jsonc", "opencode.json", "config.json")
_MERGED = ("config.json", "kilo.json", "kilo.jsonc", "opencode.json", "opencode.jsonc")
_NEW_FILE = '{\n  "$schema": "https://app.kilo.ai/config.json"\n}\n'


def config_home(env: Mapping[str, str]) -> Path:
    given = env.get("XDG_CONFIG_HOME", "")
    return Path(given) if os.path.isabs(given) else Path(home_folder(env), ".config")


class KiloSettings:
    """Making one checks that the file can be edited, and changes nothing.

    `kept` names the entries that the user wrote or edited, which stand in place of ours.
    """

    def __init__(self, folder: Path, receipt: Receipt) -> None:
        self._receipt = receipt
        earlier = [Path(receipt.settings_file)] if receipt.settings_file else []
        usual = [folder / name for name in _FILES]
        self.file = next(filter(os.path.lexists, earlier + usual), usual[0])
        self.kept: list[str] = []
        self._text = _read(self.file)
        self._values = _parse(self.file, self._text or "")
        if self._text is not None and not os.access(self.file, os.W_OK):
            raise UsageError(f"{self.file} is read-only.", "Make it writable, and try again.")

    @property
    def hides_provider(self) -> bool:
        enabled, disabled = map(self._values.get, ("enabled_providers", "disabled_providers"))
        return (isinstance(enabled, list) and PROVIDER not in enabled) or (
            isinstance(disabled, list) and PROVIDER in disabled
        )

    def register(
        self, provider: dict[str, Any], server: dict[str, Any], rules: dict[str, Any]
    ) -> Change:
        receipt = self._receipt
        text = self._without_ours(_NEW_FILE if self._text is None else self._text)
        wanted = {_PROVIDER: provider, _SERVER: server, _SHELL: {}, _RULES: rules}
        if _found(jsonc.parse(text), _SHELL) is not None or self._inherits_shell_rules():
            del wanted[_SHELL]
        made = []
        for key, value in wanted.items():
            if _found(jsonc.parse(text), key) == value:
                text = jsonc.without(text, key)
            if _found(jsonc.parse(text), key) is None:
                text, registration = _with(text, key, value)
                made.append(registration)
            else:
                self.kept.append(".".join(key))
        receipt.settings_file = str(self.file)
        if _means_the_same(jsonc.parse(text), self._values):
            receipt.registrations = receipt.registrations or made
            return Change(str(self.file), "kept" if self.kept else "unchanged")
        receipt.make_folder(self.file.resolve().parent)
        _write(self.file, text)
        receipt.registrations = made
        receipt.made_settings_file |= self._text is None
        return Change(str(self.file), "written")

    def unregister(self) -> list[Change]:
        receipt, text = self._receipt, self._without_ours(self._text or "")
        is_changed = text != (self._text or "")
        if text == _NEW_FILE and receipt.made_settings_file:
            self.file.resolve().unlink()
        elif is_changed:
            _write(self.file, text)
        receipt.settings_file, receipt.made_settings_file, receipt.registrations = None, False, []
        if any(_found(jsonc.parse(text), key) for key in (_PROVIDER, _SERVER, _RULES)):
            return [Change(str(self.file), "kept")]
        gone = Change(str(self.file), "restored" if self.file.exists() else "removed")
        return [gone] if is_changed else []

    def _without_ours(self, text: str) -> str:
        for each in reversed(self._receipt.registrations):
            if _found(jsonc.parse(text), (each.section, each.name)) == each.value:
                text = _without(text, each)
        return text

    def _inherits_shell_rules(self) -> bool:
        """Whether a file that Kilo reads earlier has any. An empty `bash` would replace them."""
        for name in _MERGED[: _MERGED.index(self.file.name)]:
            file = self.file.with_name(name)
            with contextlib.suppress(UsageError):
                if _found(_parse(file, _read(file) or ""), _SHELL) is not None:
                    return True
        return False


def _found(values: dict[str, Any], key: Key) -> object:
    section = values.get(key[0])
    return section.get(key[1]) if isinstance(section, dict) else None


def _means_the_same(one: dict[str, Any], other: dict[str, Any]) -> bool:
    return one == other and list(one[_RULES[0]]) == list(other[_RULES[0]])


def _with(text: str, key: Key, value: dict[str, Any]) -> tuple[str, Registration]:
    section = jsonc.parse(text).get(key[0])
    if isinstance(section, str):
        text = jsonc.replacement(text, key[0], {"*": section}).made_in(text)
    elif section and key[1] in section:
        text = jsonc.without(text, key)
    edit = jsonc.addition(text, key, value, last=key in (_SHELL, _RULES))
    made = Registration(*key, value, edit.old, edit.new)
    if not isinstance(section, dict):
        made = replace(made, section_was="missing" if section is None else "text")
    return edit.made_in(text), made


def _without(text: str, ours: Registration) -> str:
    """The text without one entry of ours: byte for byte as before, unless it was reformatted."""
    is_alone = ours.section_was == "missing" and len(jsonc.parse(text)[ours.section]) == 1
    rest = jsonc.without(text, (ours.section,) if is_alone else (ours.section, ours.name))
    with contextlib.suppress(json.JSONDecodeError):
        if jsonc.parse(as_before := text.replace(ours.new, ours.old, 1)) == jsonc.parse(rest):
            rest = as_before
    section = jsonc.parse(rest).get(ours.section, {})
    if ours.section_was == "text" and list(section) == ["*"] and isinstance(section["*"], str):
        return jsonc.replacement(rest, ours.section, section["*"]).made_in(rest)
    return rest


def _read(file: Path) -> str | None:
    return file.read_bytes().decode(errors="surrogateescape") if file.exists() else None


def _write(file: Path, text: str) -> None:
    replace_file(file, text.encode(errors="surrogateescape"))


def _parse(file: Path, text: str) -> dict[str, Any]:
    cure = "Mend it, and try again. Nothing was changed."
    if "\0" in text:
        raise UsageError(f"{file} is not UTF-8.", "Save it as UTF-8, and try again.")
    try:
        values = jsonc.parse(text)
    except json.JSONDecodeError as error:
        raise UsageError(f"{file}, line {error.lineno}: {error.msg}.", cure) from None
    if not isinstance(values, dict):
        raise UsageError(f"{file} must hold an object.", cure)
    for name, kinds in (("provider", dict), ("mcp", dict), ("permission", dict | str)):
        if not isinstance(values.get(name, {}), kinds):
            raise UsageError(f"In {file}, `{name}` must be an object.", cure)
    return values
