"""Finds the private values in the texts of one request."""

import bisect
import hashlib
import itertools
import re
import threading
from collections.abc import Iterable, Iterator, Sequence

from orchestrata.models.sanitiser.fields import Place
from orchestrata.models.sanitiser.placeholders import PATTERN, Kind
from orchestrata.redaction.personal import find_emails, find_homes
from orchestrata.redaction.redactor import Redactor, mask_secrets
from orchestrata.redaction.remnants import occurrences

Found = tuple[int, int, Kind]
Text = tuple[bytes, Place]

MAX_SPANS = 200_000

_MAX_SCANNED = 8192
_MAX_FOUND_TO_KEEP = 32
_MAX_REMEMBERED = 1024
_MAX_REMEMBERED_BYTES = 1024
_LOOKALIKE = re.compile(PATTERN.encode())
# Hiding each `string` of a program because of one `password: "string"` would ruin it.
_COMMON = re.compile(rb"[A-Za-z][a-z]{0,11}|.{1,5}")


class TooManyValues(Exception):
    def __init__(self) -> None:
        super().__init__(
            "The request holds too many secrets, e-mail addresses and home paths to be sanitised."
            " Send less, or set `sanitise: false` for the provider."
        )


class Finder:
    """Hold `lock` to call `find`.

    A password is known by what stands before it. The model can repeat it without that, and the
    client then sends it back bare. So such values are remembered, and found wherever they are.
    """

    def __init__(self, redactor: Redactor, home: str) -> None:
        self.lock = threading.Lock()
        self._redactor = redactor
        self._home = home
        # Each request repeats the last one's texts.
        self._scanned: dict[bytes, tuple[Found, ...]] = {}
        self._remembered: dict[bytes, bool] = {}

    def used(self, secret: bytes) -> None:
        if secret in self._remembered:
            self._remembered[secret] = True

    def find(self, texts: Sequence[Text]) -> list[list[Found]]:
        """For each text, its spans in order, and with no overlap."""
        count = itertools.count(1)

        def counted(span: Found) -> Found:
            if next(count) >= MAX_SPANS:
                raise TooManyValues
            return span

        found = [list(map(counted, self._by_shape(data, place))) for data, place in texts]
        self._remember(
            data[start:end]
            for (data, _), spans in zip(texts, found, strict=True)
            for start, end, kind in spans
            if kind == "SECRET"
        )
        whole = b"\xff".join(data for data, _ in texts)
        starts = [0, *itertools.accumulate(len(data) + 1 for data, _ in texts)]

        def add(start: int, end: int, *, only_by_model: bool) -> None:
            number = bisect.bisect_right(starts, start) - 1
            if texts[number][1].by_model or not only_by_model:
                offset = starts[number]
                found[number].append(counted((start - offset, end - offset, "SECRET")))

        remembered = self._remembered.copy()
        common = {value for value in remembered if _COMMON.fullmatch(value)}
        for span in occurrences(whole, self._redactor.held | (remembered.keys() - common)):
            add(*span, only_by_model=False)
        for start, end in occurrences(whole, filter(remembered.get, common)):
            if not (whole[start - 1 : start].isalnum() or whole[end : end + 1].isalnum()):
                add(start, end, only_by_model=True)
        return list(map(_joined, found))

    def _by_shape(self, data: bytes, place: Place) -> Iterable[Found]:
        before = f'"{place.label}": "'.encode() if place.label else b""
        digest = hashlib.blake2b(b"%b\xff%b" % (before, data), digest_size=16).digest()
        if (found := self._scanned.pop(digest, None)) is None:
            found = tuple(itertools.islice(self._scan(before, data), MAX_SPANS))
        if len(found) <= _MAX_FOUND_TO_KEEP:
            self._scanned[digest] = found
            if len(self._scanned) > _MAX_SCANNED:
                del self._scanned[next(iter(self._scanned))]
        # Text that is never restored holds real placeholders, which must stay as they are.
        return (each for each in found if each[2] != "LITERAL") if place.signable else found

    def _scan(self, before: bytes, data: bytes) -> Iterator[Found]:
        masked, secrets = mask_secrets(before + data, MAX_SPANS)
        shift, rest = len(before), masked[len(before) :]
        yield from ((max(a - shift, 0), b - shift, "SECRET") for a, b in secrets if b > shift)
        yield from ((a, b, "EMAIL") for a, b in find_emails(rest))
        yield from ((a, b, "HOME") for a, b in find_homes(rest, self._home))
        yield from ((match.start(), match.end(), "LITERAL") for match in _LOOKALIKE.finditer(data))

    def _remember(self, secrets: Iterable[bytes]) -> None:
        """Those that the model has repeated are the last to be forgotten."""
        for secret in dict.fromkeys(secrets):
            if secret in self._remembered:
                self._remembered[secret] = self._remembered.pop(secret)
            elif len(secret) <= _MAX_REMEMBERED_BYTES:
                self._remembered[secret] = False
        if len(self._remembered) > _MAX_REMEMBERED:
            ranked = sorted(self._remembered.copy().items(), key=lambda entry: entry[1])
            self._remembered = dict(ranked[-_MAX_REMEMBERED:])


def _joined(spans: list[Found]) -> list[Found]:
    joined: list[Found] = []
    for start, end, kind in sorted(spans, key=lambda span: (span[0], -span[1], span[2])):
        if joined and start < joined[-1][1]:
            joined[-1] = (joined[-1][0], max(end, joined[-1][1]), joined[-1][2])
        else:
            joined.append((start, end, kind))
    return joined
