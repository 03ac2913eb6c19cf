"""Which hosts a sandbox may reach, and at which addresses. Nothing here sends anything."""

import shlex
from collections.abc import Callable, Mapping, Sequence

from msgspec import Struct

from orchestrata.config.hosts import LOCALHOST, WEB_PORTS, HostRule, as_address, is_loopback
from orchestrata.domain.text import allow_command
from orchestrata.egress import reserved
from orchestrata.egress.addresses import LOCAL_ADDRESSES, Kind, kind_of

# Below this are mail, remote shells and file shares. Registries use the web's ports or high ones.
_FIRST_HIGH_PORT = 1024


class Policy(Struct, frozen=True, kw_only=True):
    """`rules` is asked for each request, so that a new entry applies to a live run.

    `public` allows every public address, on the ports that packages come from. `known` hosts, which
    are the user's mirrors or a login's vendor, are allowed and may be private or on this machine.
    `env` holds the user's own proxy variables. `command` adds an entry to `rules`. With a
    `password`, a client must give it as the user `run`.
    """

    rules: Callable[[], Sequence[HostRule]]
    public: bool = False
    known: tuple[HostRule, ...] = ()
    env: Mapping[str, str] = {}
    command: str = allow_command(False)
    password: str = ""


class Refusal(Struct, frozen=True):
    """`command` lifts it, by adding `entry`. There is neither for what nobody should allow."""

    host: str
    port: int
    reason: str
    entry: str | None = None
    command: str | None = None

    def __str__(self) -> str:
        cure = f" To allow it, run `{self.command}`." if self.command else ""
        return f"The sandbox may not reach {HostRule(self.host, self.port)}: {self.reason}.{cure}"


class Refused(Exception):
    def __init__(self, refusal: Refusal) -> None:
        super().__init__(str(refusal))
        self.refusal = refusal


class Decision:
    """About one canonical host and port. Ask `check_host` before resolving the name."""

    def __init__(self, policy: Policy, host: str, port: int) -> None:
        self._host, self._port = host, port
        self._rules = (*policy.rules(), *policy.known)
        self._command = policy.command
        self._public = policy.public and (port in WEB_PORTS or port >= _FIRST_HIGH_PORT)
        self.is_known = any(rule.covers(host, port) for rule in policy.known)

    def check_host(self) -> None:
        names = LOCAL_ADDRESSES if self._host == LOCALHOST else (self._host,)
        if not (self._public or any(map(self._listed, names))):
            raise self._refused("it is not on the egress allowlist", self._host)

    def usable(self, addresses: Sequence[str]) -> list[str]:
        """Those of the host's addresses that may be dialled. Raises `Refused` if there is none."""
        if any(reserved.covers(address, self._port) for address in addresses):
            raise Refused(Refusal(self._host, self._port, reserved.REASON))
        if usable := list(filter(self._may_dial, addresses)):
            return usable
        first = addresses[0]
        verb = "is" if first == self._host else f"resolves to {first},"
        raise self._refused(f"it {verb} {kind_of(first).value}", first)

    def _may_dial(self, address: str) -> bool:
        if self._listed(address):
            return True
        kind = kind_of(address)
        return kind is Kind.PUBLIC or (self.is_known and kind is not Kind.SPECIAL)

    def _listed(self, host: str) -> bool:
        names = (host, LOCALHOST) if host in LOCAL_ADDRESSES else (host,)
        return any(rule.covers(name, self._port) for rule in self._rules for name in names)

    def _refused(self, reason: str, missing: str) -> Refused:
        implied = self._port in WEB_PORTS and not is_loopback(missing)
        entry = str(HostRule(missing, None if implied else self._port))
        if as_address(missing) and kind_of(missing) is Kind.SPECIAL:
            return Refused(Refusal(self._host, self._port, reason))
        command = f"{self._command} {shlex.quote(entry)}"
        return Refused(Refusal(self._host, self._port, reason, entry, command))
