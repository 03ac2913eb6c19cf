"""The ports of the daemon's own listeners. No sandbox reaches one, whatever it is allowed."""

import contextlib
import ipaddress
from collections.abc import Iterator

from orchestrata.egress.addresses import is_assigned_here

REASON = "that is where Orchestrata itself listens"

_ports: list[int] = []


@contextlib.contextmanager
def port(number: int) -> Iterator[None]:
    _ports.append(number)
    try:
        yield
    finally:
        _ports.remove(number)


def covers(address: str, number: int) -> bool:
    if number not in _ports:
        return False
    parsed = ipaddress.ip_address(address)
    return parsed.is_loopback or is_assigned_here(parsed)
