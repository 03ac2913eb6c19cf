"""A program that prints an outline, given the arguments of `outline` as MessagePack.

A parser is native code that reads a repository's files, so the daemon never runs one itself.
"""

import sys

import msgspec

from orchestrata.kernel.outline.layout import outline

if __name__ == "__main__":
    request = sys.stdin.buffer.read()
    files, budget, unread = msgspec.msgpack.decode(request)
    sys.stdout.buffer.write(outline(files, budget, unread=unread).encode())
