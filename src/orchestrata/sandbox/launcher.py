"""The first program in every sandbox. It imports nothing that slows its start.

It binds the loopback listeners, hands them to the daemon, and waits for the daemon's word before
it becomes the real command. Without that wait, a sandbox could outlive a daemon that died before
bubblewrap had tied their lives together.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import errno
import marshal
import posix
import resource
import sys

# In place of a program's name. The next word names a module of ours, which lies beside this file.
OWN_MODULE = "\0module"


def hand_over(channel_fd: int, ports: tuple[int, ...]) -> None:
    listeners = [_socket.socket() for _ in ports]
    for listener, port in zip(listeners, ports, strict=True):
        listener.bind(("127.0.0.1", port))
        listener.listen(128)
    rights = b"".join(each.fileno().to_bytes(4, sys.byteorder) for each in listeners)
    channel = _socket.socket(fileno=channel_fd)
    channel.sendmsg([b"?"], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, rights)] if ports else [])
    if not channel.recv(1):
        posix._exit(125)
    channel.close()


def lower(limit: int, value: int) -> None:
    hard = resource.getrlimit(limit)[1]
    value = value if hard == resource.RLIM_INFINITY else min(value, hard)
    resource.setrlimit(limit, (value, value))


def become(argv: list[str], env: dict[str, str]) -> None:
    name = argv[0]
    folders = env.get("PATH", "").split(":")
    problem, status = "not found in the sandbox", 127
    for path in [name] if "/" in name else [f"{folder}/{name}" for folder in folders]:
        try:
            posix.execve(path, argv, env)
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError as error:
            if error.errno == errno.ENOEXEC:
                posix.execve("/bin/sh", ["sh", path, *argv[1:]], env)
            problem, status = str(error.strerror), 126
    print(f"{name}: {problem}", file=sys.stderr, flush=True)
    posix._exit(status)


def run_module(name: str, env: dict[str, str]) -> None:
    """Its `main` runs in this interpreter, which spares the start of a second one."""
    import os

    os.environ.clear()
    os.environ.update(env)
    sys.path.insert(0, os.path.dirname(sys.argv[0]))
    __import__(name, fromlist=["main"]).main()
    posix._exit(0)


def main() -> None:
    with open(int(sys.argv[1]), "rb") as request:
        channel_fd, ports, limits, argv, env = marshal.load(request)
    for limit, value in limits:
        lower(limit, value)
    hand_over(channel_fd, ports)
    if argv[0] == OWN_MODULE:
        run_module(argv[1], env)
    # Python ignores these two, and an ignored signal stays ignored across exec.
    _signal.signal(_signal.SIGPIPE, _signal.SIG_DFL)
    _signal.signal(_signal.SIGXFSZ, _signal.SIG_DFL)
    become(argv, env)


if __name__ == "__main__":
    main()
