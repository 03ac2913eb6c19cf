"""The provider's entry in Kilo's global settings."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from orchestrata.cli.kilo import jsonc
from orchestrata.cli.kilo.receipt import Change, Receipt, Registration, replace_file
from orchestrata.domain.errors import UsageError
from orchestrata.domain.places import home_folder

PROVIDER = "freeauto"

_PATH = ("provider", PROVIDER)
# Kilo reads them all, and writes to the first that exists.
_FILES = ("kilo.jsonc", "kilo.json", "opencode.jsonc", "opencode.json", "config.json")
_NEW_FILE = '{\n  "$schema": "https://app.kilo.ai/config.json"\n}\n'
# If Kilo first starts without this and finds any setting, it takes its user for one of an older
# release, and lets every shell command run without asking.
_NEW_USER_MARK = ".bash-permission-migrated"


def config_home(env: Mapping[str, str]) -> Path:
    given = env.get("XDG_CONFIG_HOME", "")
    return Path(given) if os.path.isabs(given) else Path(home_folder(env), ".config")


class KiloSettings:
    """Making one checks that the file can be edited, and changes nothing."""

    def __init__(self, folder: Path, receipt: Receipt) -> None:
        self._receipt = receipt
        self._mark = folder / _NEW_USER_MARK
        self._all = [folder / name for name in _FILES]
        earlier = [Path(receipt.registration.file)] if receipt.registration else []
        self.file = next(filter(os.path.lexists, earlier + self._all), self._all[0])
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

    def register(self, entry: dict[str, Any]) -> Change:
        earlier, found = self._receipt.registration, self._entry
        if found == entry:
            self._receipt.registration = earlier or Registration(
                str(self.file), entry, "", made_file=False, made_section=False
            )
            return Change(str(self.file), "unchanged")
        if found is not None and not (earlier and found == earlier.entry):
            return Change(str(self.file), "kept")
        if not self._mark.exists() and self._is_unused():
            self._receipt.put(self._mark, b"")
        text = self._without(earlier) if earlier and found else self._text
        made_file = text is None or bool(earlier and earlier.made_file)
        text = _NEW_FILE if text is None else text
        position, inserted = jsonc.addition(text, _PATH, entry)
        self._receipt.make_folder(self.file.resolve().parent)
        _write(self.file, text[:position] + inserted + text[position:])
        made_section = _PATH[0] not in jsonc.parse(text)
        self._receipt.registration = Registration(
            str(self.file), entry, inserted, made_file, made_section
        )
        return Change(str(self.file), "written")

    def unregister(self) -> list[Change]:
        earlier, found = self._receipt.registration, self._entry
        changes = []
        if earlier and found == earlier.entry:
            if (text := self._without(earlier)) == _NEW_FILE and earlier.made_file:
                self.file.resolve().unlink()
            else:
                _write(self.file, text)
            changes.append(Change(str(self.file), "removed"))
        elif found is not None:
            changes.append(Change(str(self.file), "kept"))
        self._receipt.registration = None
        if not self._is_unused():
            self._receipt.files.pop(str(self._mark), None)
        return changes

    @property
    def _entry(self) -> object:
        return self._values.get(_PATH[0], {}).get(PROVIDER)

    def _without(self, earlier: Registration) -> str:
        text = self._text or ""
        is_alone = earlier.made_section and len(self._values[_PATH[0]]) == 1
        by_structure = jsonc.without(text, _PATH[:1] if is_alone else _PATH)
        as_before = text.replace(earlier.inserted, "", 1)
        try:
            return (
                as_before if jsonc.parse(as_before) == jsonc.parse(by_structure) else by_structure
            )
        except json.JSONDecodeError:
            return by_structure

    def _is_unused(self) -> bool:
        try:
            names = {name for file in self._all for name in _parse(file, _read(file) or "")}
        except UsageError:
            return False
        return names <= {"$schema"} and not self._mark.with_name("config").exists()


def _read(file: Path) -> str | None:
    return file.read_bytes().decode(errors="surrogateescape") if file.exists() else None


def _write(file: Path, text: str) -> None:
    replace_file(file, text.encode(errors="surrogateescape"))


def _parse(file: Path, text: str) -> dict[str, Any]:
    if "\0" in text:
        raise UsageError(f"{file} is not UTF-8.", "Save it as UTF-8, and try again.")
    try:
        values = jsonc.parse(text)
    except json.JSONDecodeError as error:
        problem = f"{file}, line {error.lineno}: {error.msg}."
        raise UsageError(problem, "Mend it, and try again. Nothing was changed.") from None
    section = values.get(_PATH[0], {}) if isinstance(values, dict) else None
    if not isinstance(section, dict) or not isinstance(section.get(PROVIDER, {}), dict):
        raise UsageError(
            f"{file} must hold an object, and its `provider` an object for each provider.",
            "Mend it, and try again. Nothing was changed.",
        )
    return dict(values)
