"""Files in a scratch home that an agent is using, and so may have filled with links."""

import contextlib
import os
import secrets
import stat
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from orchestrata.domain.errors import Blocked

_READ_BYTES = 256 * 1024


class Home:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def read(self, path: str) -> str:
        """Empty for anything but a plain file."""
        with contextlib.suppress(OSError), self._beside(path) as (folder, name):
            flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
            with open(name, "rb", opener=lambda *_: os.open(name, flags, dir_fd=folder)) as file:
                if stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                    return file.read(_READ_BYTES).decode(errors="replace")
        return ""

    def write(self, path: str, data: bytes) -> None:
        draft, flags = f".{secrets.token_hex(8)}", os.O_WRONLY | os.O_CREAT | os.O_EXCL
        try:
            with self._beside(path, create=True) as (folder, name):
                with open(os.open(draft, flags, 0o600, dir_fd=folder), "wb") as file:
                    file.write(data)
                try:
                    os.replace(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
                except OSError:
                    os.unlink(draft, dir_fd=folder)
                    raise
        except OSError as error:
            raise Blocked(
                f"{self._folder / path} cannot be written: {error.strerror}.",
                "Delete what is in its way.",
            ) from error

    def remove(self, path: str) -> None:
        with contextlib.suppress(OSError), self._beside(path) as (folder, name):
            os.unlink(name, dir_fd=folder)

    @contextlib.contextmanager
    def _beside(self, path: str, *, create: bool = False) -> Iterator[tuple[int, str]]:
        """The file's folder, reached through no link, and its name there."""
        *parents, name = PurePosixPath(path).parts
        with contextlib.ExitStack() as opened:
            opened.callback(os.close, folder := os.open(self._folder, os.O_DIRECTORY))
            for parent in parents:
                if create:
                    with contextlib.suppress(FileExistsError):
                        os.mkdir(parent, dir_fd=folder)
                folder = os.open(parent, os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=folder)
                opened.callback(os.close, folder)
            yield folder, name
