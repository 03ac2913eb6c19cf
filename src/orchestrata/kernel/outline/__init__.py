"""The symbols and signatures of the files that a task may change, for its prompt."""

from orchestrata.kernel.outline.context import context_for
from orchestrata.kernel.outline.layout import outline

__all__ = ["context_for", "outline"]
