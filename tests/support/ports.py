"""Ports for servers that must be told one, or that come back on the same one."""

import atexit
import socket


def reserved_port(host="127.0.0.1"):
    """It refuses connections, and is given to nobody else for as long as the tests run.

    A port that was only found free could go to another test before its server had started. This
    one stays bound, which a server that sets `SO_REUSEADDR` may listen beside.
    """
    holder = socket.socket()
    atexit.register(holder.close)
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind((host, 0))
    return holder.getsockname()[1]
