"""Which argument of a tool call tells a reader the most."""

_TELLING = (
    *("command", "file_path", "filePath", "notebook_path"),
    *("pattern", "query", "path", "description"),
)


def telling_argument(arguments: object) -> str | None:
    if not isinstance(arguments, dict):
        return None
    return next((str(arguments[name]) for name in _TELLING if name in arguments), None)
