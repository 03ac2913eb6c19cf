"""The one RPC table. Every surface calls these, and none holds logic of its own."""

import importlib
import pkgutil

from orchestrata.server.methods.table import TABLE

__all__ = ["TABLE"]

for _area in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_area.name}")
