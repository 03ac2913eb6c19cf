"""Signing in to a subscription, as a user does."""

import shlex

from support.vendor import expired_login


def sign_in(user, kind, files=None, **options):
    """A script stands in for the vendor's login, which needs a browser. Runs use the real one."""
    writes = (
        f"mkdir -p $(dirname ~/{path}); echo {shlex.quote(text)} > ~/{path}"
        for path, text in (files or expired_login(kind)).items()
    )
    script = ["#!/bin/sh", "PATH=/usr/bin:/bin", 'echo "asked: $*"', *writes, "touch ~/history"]
    (user.bin / kind).unlink(missing_ok=True)
    (user.bin / kind).write_text("\n".join(script))
    (user.bin / kind).chmod(0o755)
    done = user.run("login", kind, **options)
    (user.bin / kind).unlink()
    user.install(kind)
    return done
