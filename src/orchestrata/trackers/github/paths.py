"""The paths that `github_api` may read. What is sent is built anew from the parts that passed."""

import re
from urllib.parse import parse_qsl, quote, unquote

from orchestrata.forge.address import Address

READS = (
    "issues, pulls, their comments and reviews, commits and their checks, compare, contents, "
    "readme, git trees and blobs, branches, tags, labels, milestones, and Actions runs and jobs"
)
_READABLE = re.compile(
    r"""
    | /issues (/\d+ (/comments|/labels)? | /comments (/\d+)?)?
    | /pulls (/\d+ (/comments|/commits|/files|/reviews (/\d+ (/comments)?)?)? | /comments (/\d+)?)?
    | /commits (/[^:]+)? | /compare/[^:]+
    | /contents (/.+)? | /readme | /git/(trees|blobs|commits)/[^:/]+
    | /branches | /tags | /labels | /milestones (/\d+)?
    | /check-runs/\d+ (/annotations)?
    | /actions/runs (/\d+ (/jobs)?)? | /actions/jobs/\d+
    """,
    re.VERBOSE | re.ASCII,
)


def within(address: Address, written: str) -> tuple[str, dict[str, str]] | None:
    """The path below the repository, percent-encoded, and its query. None if in any doubt."""
    path, _, query = written.strip().removeprefix(f"{address.api_url}/").partition("?")
    path = unquote(path).replace("{owner}/{repo}", address.repository, 1)
    parts = path.removeprefix("/").removesuffix("/").split("/")
    if "/".join(parts[:3]).lower() != f"repos/{address.repository}".lower():
        return None
    if any(not part.strip(". ") or re.search(r"[%\\;]", part) for part in parts[3:]):
        return None
    if not path.isprintable():
        return None
    return "".join(f"/{quote(part, safe=':')}" for part in parts[3:]), dict(parse_qsl(query))


def is_readable(path: str) -> bool:
    """No ref may have a colon, with which it would name a fork of the repository."""
    return bool(_READABLE.fullmatch(path))
