"""What can be wrong with a workflow file, under the specification's names."""

import contextlib
from collections.abc import Iterator

from orchestrata.domain.errors import UsageError

INVALID = "invalid_workflow_config"


class WorkflowError(UsageError):
    def __init__(self, code: str, cause: str, cure: str = "") -> None:
        super().__init__(f"{code}: {cause}", cure)
        self.code = code


class Untrusted(UsageError):
    """Nobody named the file, and it asks for what the user has not granted."""


@contextlib.contextmanager
def named_as(code: str) -> Iterator[None]:
    """Give a name to the errors that have none."""
    try:
        yield
    except WorkflowError:
        raise
    except UsageError as error:
        raise WorkflowError(code, error.cause, error.cure) from None
