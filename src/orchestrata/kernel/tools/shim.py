"""Joins its standard streams to the daemon's MCP server. It imports nothing that slows its start.

Its arguments are the server's address and the run's token.
"""

import _socket
import _thread
import posix
import sys

# A line that says no request will follow. The stream's own end says that the caller has gone.
LAST_LINE = b"\x04\n"


def pump(source: int, target: int) -> None:
    try:
        while data := posix.read(source, 65536):
            while data:
                data = data[posix.write(target, data) :]
    except OSError:
        pass


def send_requests(source: int, server: int) -> None:
    pump(source, server)
    try:  # noqa: SIM105
        posix.write(server, b"\n" + LAST_LINE)
    except OSError:
        pass


def main() -> None:
    host, _, port = sys.argv[1].partition(":")
    server = _socket.socket()
    server.setsockopt(_socket.IPPROTO_TCP, _socket.TCP_NODELAY, 1)
    # As bytes, the host needs no codec, whose import would double the time to start.
    server.connect((host.encode(), int(port)))
    server.sendall(f"{sys.argv[2]}\n".encode())

    def send() -> None:
        send_requests(0, server.fileno())
        import select

        replies = select.poll()
        replies.register(1, 0)
        if replies.poll()[0][1] & (select.POLLERR | select.POLLHUP):
            posix._exit(0)

    _thread.start_new_thread(send, ())
    pump(server.fileno(), 1)
    posix._exit(0)


if __name__ == "__main__":
    main()
