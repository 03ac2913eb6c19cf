"""Secrets in JSON, where an escape such as `\\n` can hide the start of one."""

import json
import re

from orchestrata.redaction.redactor import Redactor

_STRING = re.compile(r'"(?:[^"\\]|\\.)*"')


def redact_json(redactor: Redactor, text: str) -> str:
    """Each string is redacted as what it spells, and then the whole."""

    def redacted(literal: re.Match[str]) -> str:
        if "\\" not in literal[0]:
            return literal[0]
        return json.dumps(redactor.redact(json.loads(literal[0])), ensure_ascii=False)

    return redactor.redact(_STRING.sub(redacted, text))
