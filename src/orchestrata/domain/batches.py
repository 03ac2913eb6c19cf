"""Grouping items into batches of a bounded size."""

from collections.abc import Callable, Iterable
from typing import TypeVar

T = TypeVar("T")


def batches(items: Iterable[T], size_of: Callable[[T], int], limit: int) -> list[list[T]]:
    """In their order. An item that is larger than `limit` has a batch to itself."""
    found: list[list[T]] = []
    room = -1
    for item in items:
        if (size := size_of(item)) > room:
            found.append([])
            room = limit
        found[-1].append(item)
        room -= size
    return found
