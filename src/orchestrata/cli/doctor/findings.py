"""One thing that was looked at, and how it is shown."""

import textwrap
from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from orchestrata.cli.output import say

_COLOURS = {"ok": "green", "note": "yellow", "problem": "red"}


class Finding(Struct, frozen=True):
    """A problem stops every task. A note stops only some."""

    subject: str
    status: Literal["ok", "note", "problem"]
    detail: str


def show(findings: Iterable[Finding]) -> None:
    for each in findings:
        detail = textwrap.indent(each.detail, " " * 23).lstrip()
        say(f"{each.status:<8}{each.subject:<15}{detail}", _COLOURS[each.status])
