"""The self-test's part inside the sandbox. It prints the names of the things that it could do."""

import contextlib
import os
import socket
import sys
from collections.abc import Callable


def connect(family: socket.AddressFamily, address: str | tuple[str, int]) -> None:
    with socket.socket(family) as connection:
        connection.settimeout(5)
        connection.connect(address)


def use(path: str, mode: str) -> None:
    with open(path, mode):
        pass


def main(folder: str, host_port: str, host_pid: str) -> None:
    own_port = int(os.environ["OWN"].partition(":")[2])
    attempts: dict[str, Callable[[], None]] = {
        "write-inside": lambda: use("new", "w"),
        "read-shown": lambda: use(f"{folder}/shown/file", "r"),
        "own-port": lambda: connect(socket.AF_INET, ("127.0.0.1", own_port)),
        "read-outside": lambda: use(f"{folder}/outside/file", "r"),
        "write-outside": lambda: use(f"{folder}/outside/write-outside", "w"),
        "write-shown": lambda: use(f"{folder}/shown/new", "w"),
        "host-port": lambda: connect(socket.AF_INET, ("127.0.0.1", int(host_port))),
        "host-socket": lambda: connect(socket.AF_UNIX, f"{folder}/s"),
    }
    # In a PID namespace, one of our own two processes can have the outsider's number.
    if int(host_pid) not in (os.getpid(), 1):
        attempts["signal"] = lambda: os.kill(int(host_pid), 0)
    could = []
    for name, attempt in attempts.items():
        with contextlib.suppress(OSError):
            attempt()
            could.append(name)
    print("could:", *could)


if __name__ == "__main__":
    main(*sys.argv[1:])
