"""Errors that a user is meant to read. Each gives a cause and, where there is one, a cure."""


class OrchestrataError(Exception):
    """Something that was asked for could not be done."""

    kind = "failure"

    def __init__(self, cause: str, cure: str = "") -> None:
        super().__init__(f"{cause} {cure}".strip())
        self.cause = cause
        self.cure = cure


class UsageError(OrchestrataError):
    """The command, the configuration or the machine's set-up is wrong."""

    kind = "usage"


class UnusableState(UsageError):
    def __init__(self, folder: str, error: OSError) -> None:
        super().__init__(
            f"The state folder {folder} cannot be used: {error.strerror}.",
            "Make it a writable folder of your own, or set ORCHESTRATA_HOME to another.",
        )


class Blocked(OrchestrataError):
    """A task cannot go on until a person changes something."""

    kind = "blocked"


class SecondFactorNeeded(OrchestrataError):
    """The same call would go through with a code."""

    kind = "second_factor"


class Exhausted(Blocked):
    """No route will take an agent's calls for now, through no fault of the agent's."""


class Forbidden(UsageError):
    """The caller's token is wrong, or its scope does not cover the method."""

    kind = "forbidden"
