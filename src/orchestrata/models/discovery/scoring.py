"""One number for a model, from its probe and from the verdicts on its runs."""

from orchestrata.domain.discovery import Probe


def score(probe: Probe | None, passed: int, judged: int) -> float | None:
    """From 0 to 1, or None if nothing shows that it works."""
    if probe is None:
        if not passed:
            return None
        ability = 1.0
    else:
        ability = probe.answers * (0.3 + 0.2 * probe.streams + 0.5 * probe.calls_tools)
    # One imagined pass and one failure keep a single run from deciding.
    record = (passed + 1) / (judged + 2)
    return round(ability * (1 + record) / 2, 3)
