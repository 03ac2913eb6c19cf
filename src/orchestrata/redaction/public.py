"""Text for an issue or a pull request, which anybody may be able to read."""

import re

from orchestrata.domain.places import Env, home_folder
from orchestrata.redaction.redactor import Redactor


def for_public(redactor: Redactor, env: Env, text: str) -> str:
    """Redacted, and with `~` for the home folder, whose name is commonly its owner's."""
    if home := home_folder(env).rstrip("/"):
        text = re.sub(rf"(?<![\w.-]){re.escape(home)}/", "~/", text)
    return redactor.redact(text)
