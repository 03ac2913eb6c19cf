"""`$NAME` and `${NAME}`, by which a setting names a variable of the environment."""

import re

VARIABLE = re.compile(r"\$(?:([A-Za-z_]\w*)|\{([A-Za-z_]\w*)\})", re.ASCII)


def name_in(found: re.Match[str]) -> str:
    return found[1] or found[2]


def variable_of(text: str) -> str | None:
    """The name, if the whole text is one variable."""
    return name_in(found) if (found := VARIABLE.fullmatch(text)) else None


def without_braces(text: str) -> str:
    """`${NAME}` as `$NAME`, the one form that is stored. Any other text stays as it is."""
    return f"${name}" if (name := variable_of(text)) else text
