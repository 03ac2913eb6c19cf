"""The table that each module of this package adds its methods to."""

from orchestrata.kernel.registry import Registry
from orchestrata.server.caller import Caller

TABLE: Registry[Caller] = Registry()
