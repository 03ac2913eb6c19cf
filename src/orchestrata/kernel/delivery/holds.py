"""Whether a hold that a person has accepted needs accepting again for a later commit."""

import re
from collections.abc import Collection

from orchestrata.redaction.redactor import MARKER

# A hold like this may stand for files that it does not name.
_VAGUE = re.compile(rf"and [\d,]+ more|{re.escape(MARKER)}")
# Any other path may be spelt differently in a hold.
_PLAIN = re.compile(r"[\w./@+-]{1,200}", re.ASCII)


def still_held(
    holds: tuple[str, ...], accepted: Collection[str], changed: Collection[str]
) -> tuple[str, ...]:
    """An accepted hold is new again once a file that it may be about has changed."""

    def may_concern(hold: str, path: str) -> bool:
        return path in hold or bool(_VAGUE.search(hold)) or not _PLAIN.fullmatch(path)

    return tuple(h for h in holds if h not in accepted or any(may_concern(h, p) for p in changed))
