"""Rights, as the arguments of macOS's `sandbox-exec`. In its policy, the last match decides."""

from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct


class Rights(Struct, frozen=True, kw_only=True):
    """Real paths, each with all below it. A later field overrides an earlier one.

    `links` may be followed, and no more. `ports` are on the loopback.
    """

    shown: tuple[Path, ...] = ()
    hidden: tuple[Path, ...] = ()
    readable: tuple[Path, ...] = ()
    writable: tuple[Path, ...] = ()
    frozen: tuple[Path, ...] = ()
    masked: tuple[Path, ...] = ()
    links: tuple[Path, ...] = ()
    ports: tuple[int, ...] = ()


# Not /System whole: the user's own volume is mounted below it.
_SYSTEM = (
    *("/usr", "/bin", "/sbin", "/System/Library", "/System/Cryptexes", "/System/Volumes/Preboot"),
    *("/Library/Apple", "/Library/Developer/CommandLineTools", "/Applications/Xcode.app"),
    *("/Library/Frameworks", "/Library/Java/JavaVirtualMachines", "/nix/store"),
    *(f"/private/etc/{name}" for name in ("ssl", "hosts", "localtime", "protocols", "services")),
    *(
        f"/private/var/{name}"
        for name in ("db/timezone", "db/dyld", "db/xcode_select_link", "select")
    ),
)
_DEVICES = ("/dev/null", "/dev/zero", "/dev/random", "/dev/urandom", "/dev/ptmx", "/dev/fd")
_SYSTEM_LINKS = ("/etc", "/tmp", "/var")

# No Apple Events, Launch Services, keychain or trustd: each acts outside on a caller's behalf.
# No `kern.procargs2`, which holds other processes' environments.
_FIXED = """\
(version 1)
(deny default)
(allow process-exec process-fork file-map-executable pseudo-tty ipc-posix-sem)
(allow signal process-info* (target same-sandbox))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
(allow sysctl-read
  (sysctl-name-prefix "hw.") (sysctl-name-prefix "machdep.cpu.") (sysctl-name-prefix "kern.os")
  (sysctl-name-prefix "kern.max") (sysctl-name "kern.argmax") (sysctl-name "kern.hostname")
  (sysctl-name "kern.version") (sysctl-name "kern.usrstack64") (sysctl-name "kern.boottime")
  (sysctl-name "vm.loadavg") (sysctl-name "sysctl.proc_cputype"))
(allow file-read-data (literal "/"))
(allow file-read* file-write* file-ioctl
  (require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty")))
"""


def arguments(rights: Rights) -> list[str]:
    """Every path is a parameter, so that no name can add to the policy."""
    parameters: dict[Path, str] = {}

    def rule(action: str, paths: Iterable[Path | str], kind: str = "subpath") -> str:
        names = [parameters.setdefault(Path(path), f"P{len(parameters)}") for path in paths]
        filters = "".join(f' ({kind} (param "{name}"))' for name in dict.fromkeys(names))
        # With no filter, a rule would hold for every file.
        return f"({action}{filters})\n" if filters else ""

    reachable = [
        *map(Path, (*_SYSTEM, *_DEVICES)),
        *rights.shown,
        *rights.readable,
        *rights.writable,
    ]
    on_the_way = {up for path in (*reachable, *rights.links) for up in path.parents}
    policy = [
        _FIXED,
        rule("allow file-read* file-write* file-ioctl", _DEVICES),
        rule("allow file-read*", (*_SYSTEM, *rights.shown)),
        rule("deny file-read*", rights.hidden),
        rule("allow file-read*", (*rights.readable, *rights.writable)),
        rule(
            "allow file-read-metadata",
            (*sorted(on_the_way), *_SYSTEM_LINKS, *rights.links),
            "literal",
        ),
        rule("allow file-write* network-bind network-inbound network-outbound", rights.writable),
        rule("deny file-write*", (*rights.frozen, *rights.masked)),
        rule("deny file-read*", rights.masked),
        *(f'(allow network-outbound (remote ip "localhost:{port:d}"))\n' for port in rights.ports),
    ]
    return ["-p", "".join(policy), *(f"-D{name}={path}" for path, name in parameters.items())]
