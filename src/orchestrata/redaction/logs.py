"""A process's log, with no secret in it and nothing that a terminal would obey."""

import logging

from orchestrata.domain.text import printable
from orchestrata.redaction.redactor import Redactor


def log_through(redactor: Redactor, layout: str, time_layout: str | None = None) -> None:
    class Redacting(logging.Formatter):
        def format(self, record: logging.LogRecord) -> str:
            return printable(redactor.redact(super().format(record)))

    handler = logging.StreamHandler()
    handler.setFormatter(Redacting(layout, time_layout))
    logging.basicConfig(handlers=[handler])
