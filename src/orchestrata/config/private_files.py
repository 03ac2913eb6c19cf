"""Files that only their owner can read, and that a crash leaves whole."""

import os
from pathlib import Path


def write_private(path: Path, data: bytes) -> None:
    draft = path.with_suffix(".draft")
    with open(draft, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
