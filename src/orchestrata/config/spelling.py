"""The cure for a misspelt name."""

from collections.abc import Collection


def suggest(name: str, known: Collection[str]) -> str:
    """Name the nearest known name, and list them all."""
    import difflib

    lowered = {each.lower(): each for each in known}
    nearest = lowered[difflib.get_close_matches(name.lower(), lowered, n=1, cutoff=0)[0]]
    return f"The nearest is `{nearest}`; choose from {', '.join(known)}."
