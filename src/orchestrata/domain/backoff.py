"""The one rule for how long to wait before trying again."""


def backoff(failures: int, first: float, longest: float) -> float:
    """`first` after one failure, and twice as long after each further one."""
    return min(first * 2.0 ** min(max(failures - 1, 0), 32), longest)
