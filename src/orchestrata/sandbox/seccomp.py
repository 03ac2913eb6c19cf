"""The system calls that namespaces do not confine, refused by a classic BPF filter."""

import errno
import functools
import os
import socket
import struct

from orchestrata.domain.errors import UsageError

_LOAD, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x15, 0x35, 0x06
_NUMBER, _ARCHITECTURE, _FIRST_ARGUMENT = 0, 4, 16
_ALLOW, _FAIL_WITH = 0x7FFF0000, 0x00050000
_X32_CALLS = 0x40000000
_IO_URING = (425, 426, 427)
_FAMILIES = (socket.AF_UNIX, socket.AF_INET, socket.AF_INET6, socket.AF_NETLINK)

# The audit architecture, socket(2), and the calls that reach the user's kernel keyring.
_MACHINES = {
    "x86_64": (0xC000003E, 41, (248, 249, 250)),
    "aarch64": (0xC00000B7, 198, (217, 218, 219)),
}


def _step(code: int, value: int, if_true: int = 0, if_false: int = 0) -> bytes:
    return struct.pack("=HBBI", code, if_true, if_false, value)


def _answer_if(test: int, value: int, answer: int) -> bytes:
    return _step(test, value, if_false=1) + _step(_RETURN, answer)


def _answer_unless(value: int, answer: int) -> bytes:
    return _step(_IF_EQUAL, value, if_true=1) + _step(_RETURN, answer)


@functools.cache
def program() -> bytes:
    machine = os.uname().machine
    if machine not in _MACHINES:
        raise UsageError(
            f"The sandbox does not support {machine} processors.", "Use x86_64 or aarch64."
        )
    architecture, socket_call, keyring = _MACHINES[machine]
    absent = _FAIL_WITH | errno.ENOSYS
    return b"".join(
        [
            _step(_LOAD, _ARCHITECTURE),
            _answer_unless(architecture, absent),
            _step(_LOAD, _NUMBER),
            _answer_if(_IF_AT_LEAST, _X32_CALLS, absent),
            *(_answer_if(_IF_EQUAL, call, absent) for call in (*_IO_URING, *keyring)),
            _answer_unless(socket_call, _ALLOW),
            _step(_LOAD, _FIRST_ARGUMENT),
            *(_answer_if(_IF_EQUAL, family, _ALLOW) for family in _FAMILIES),
            _step(_RETURN, _FAIL_WITH | errno.EAFNOSUPPORT),
        ]
    )
