"""The real CLI on a pseudo-terminal."""

import fcntl
import os
import pty
import select
import termios


class Terminal:
    def __init__(self, user, *arguments):
        self.ours, theirs = pty.openpty()
        termios.tcsetwinsize(theirs, (40, 200))
        self.screen = b""
        self.process = user.start(
            *arguments,
            env={"TERM": "xterm"},
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY),
            **dict.fromkeys(("stdin", "stdout", "stderr"), theirs),
        )
        os.close(theirs)

    def expect(self, text):
        while text.encode() not in self.screen:
            assert select.select([self.ours], [], [], 60)[0], self.screen
            self.screen += os.read(self.ours, 65536)

    def type(self, keys):
        os.write(self.ours, keys.encode())
