"""Tells a secret value from the code, prose and placeholders that can stand in its place."""

import re

# Enough to judge a value by, and a bound on the work for each.
_SAMPLE_BYTES = 128

_RUN = re.compile(rb"[A-Za-z0-9]{12,}")
_SYLLABLE = re.compile(rb"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+")
_HEX = re.compile(rb"[0-9a-fA-F-]{24,}")
_LETTER = re.compile(rb"[A-Za-z]")
_DIGIT = re.compile(rb"[0-9]")
_CAPITAL = re.compile(rb"[A-Z]")
_REFERENCE = re.compile(rb"[$<{\[%*]|~/|\.\.?/|/[a-z]+/|\w+://|.*(?:\$[{(]|\{\w*\})")


def is_reference(value: bytes) -> bool:
    """Whether the value only points at a secret: a variable, a template, a path or a URL."""
    return _REFERENCE.match(value[:_SAMPLE_BYTES]) is not None


def is_mixed(value: bytes) -> bool:
    """Whether the value has both letters and digits, which no word of prose does."""
    return _LETTER.search(value) is not None and _DIGIT.search(value) is not None


def is_random(value: bytes) -> bool:
    """Whether the value changes between cases and digits more often than an identifier does."""
    sample = value[:_SAMPLE_BYTES]
    if _HEX.fullmatch(sample):
        return is_mixed(sample)
    return any(len(run) < 3 * len(_SYLLABLE.findall(run)) for run in _RUN.findall(sample))


def is_distinctive(value: bytes) -> bool:
    """Whether ordinary text is unlikely to hold the value by chance."""
    return len(value) >= (8 if is_mixed(value) else 12)


def is_unguessable(value: bytes) -> bool:
    """Whether a machine is likely to have made the value, punctuation and all."""
    syllables = _SYLLABLE.findall(sample := value[:_SAMPLE_BYTES])
    is_choppy = sum(map(len, syllables)) < 2.5 * len(syllables) and is_mixed(sample)
    return len(set(sample)) >= 10 and (is_random(sample) or is_choppy)


def is_key_material(line: bytes) -> bool:
    """Whether a line of base64 has the mix of cases that hashes, paths and names lack."""
    capitals = len(_CAPITAL.findall(line))
    return capitals >= 12 and not line.isupper() and not line.isalpha()
