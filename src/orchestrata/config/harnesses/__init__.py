"""The known harnesses. Each file here has a `HARNESS`, and its name is the agent's `kind`."""

import importlib
from pathlib import Path

from orchestrata.config.harness import Harness

_FOUND: dict[str, Harness] = {
    file.stem: importlib.import_module(f"{__name__}.{file.stem}").HARNESS
    for file in sorted(Path(__file__).parent.glob("[a-z]*.py"))
}
HARNESSES = dict(sorted(_FOUND.items(), key=lambda each: each[1].rank))
VENDORS = {kind: harness.vendor for kind, harness in HARNESSES.items() if harness.vendor}
