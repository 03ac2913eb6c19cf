"""All that `kilo install` writes, and its undoing."""

import contextlib
import hashlib
import os
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

from orchestrata.cli.kilo.agents import agent_file, provider_entry
from orchestrata.cli.kilo.bridge import denials, server_entry
from orchestrata.cli.kilo.receipt import Change, Receipt
from orchestrata.cli.kilo.service import service_files
from orchestrata.cli.kilo.settings import KiloSettings, config_home
from orchestrata.domain.errors import UsageError
from orchestrata.domain.freeauto import FreeAutoStatus
from orchestrata.domain.places import state_folder


class Installation:
    def __init__(self, env: Mapping[str, str], folder: Path, receipt: Receipt) -> None:
        self.receipt = receipt
        self.settings = KiloSettings(folder, receipt)
        self._server = server_entry(env)
        self._agents = folder / "agents"
        self._service = service_files(env, sys.platform)

    @property
    def has_service(self) -> bool:
        return any(str(path) in self.receipt.files for path in self._service)

    def install(self, freeauto: FreeAutoStatus, *, service: bool) -> list[Change]:
        roles = [each.role for each in freeauto.roles]
        provider = provider_entry(freeauto.url, freeauto.token_file, roles)
        changes = [self.settings.register(provider, self._server, denials())]
        wanted: dict[Path, bytes | Path] = {
            self._agents / name: text for name, text in map(agent_file, roles)
        }
        changes += [self.receipt.put(path, content) for path, content in wanted.items()]
        for path, content in self._service.items() if service else ():
            changes.append(self.receipt.put(path, wanted.setdefault(path, content)))
            if changes[-1].outcome == "kept":
                # A unit of the user's own is not ours to enable.
                break
        for path in list(map(Path, self.receipt.files)):
            if path not in wanted and (path.parent == self._agents or path in self._service):
                changes.append(self.receipt.remove(path))
        return changes

    def uninstall(self) -> list[Change]:
        changes = self.settings.unregister()
        changes += [self.receipt.remove(Path(path)) for path in list(self.receipt.files)]
        self.receipt.remove_empty_folders()
        return changes


@contextlib.contextmanager
def installation(env: Mapping[str, str]) -> Iterator[Installation]:
    """The receipt is saved however the work ends, so that a part of it can be undone too."""
    folder = config_home(env) / "kilo"
    name = hashlib.sha256(os.fsencode(folder)).hexdigest()[:12]
    file = Path(state_folder(env), f"kilo-{name}.json")
    try:
        receipt = Receipt.read(file)
        opened = Installation(env, folder, receipt)
        try:
            yield opened
        finally:
            receipt.save(file)
    except OSError as error:
        problem = f"{error.filename or folder} cannot be changed: {error.strerror}."
        raise UsageError(problem, "Mend that, and run the command again.") from None
