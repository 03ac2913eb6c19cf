"""The parameters and results of `models discover`."""

from msgspec import Struct

from orchestrata.domain.requests import Params

# Three calls each, of the 20 a minute and 50 a day that OpenRouter's free tier allows.
PROBES_PER_PROVIDER = 4


class Discover(Params, frozen=True):
    """With `models`, only those are probed. `paid` is consent to probe what may cost money."""

    providers: tuple[str, ...] = ()
    models: tuple[str, ...] = ()
    limit: int = PROBES_PER_PROVIDER
    paid: bool = False


class Probe(Struct, frozen=True, kw_only=True):
    """`made` is in seconds since 1970."""

    made: int
    answers: bool = False
    streams: bool = False
    calls_tools: bool = False
    problem: str | None = None


class FoundModel(Struct, frozen=True, kw_only=True):
    """Prices are dollars for a million tokens. `problem` says why a probe had no result."""

    model: str
    free: bool
    input_usd: float | None
    output_usd: float | None
    window: int | None
    probe: Probe | None
    runs_passed: int
    runs_judged: int
    score: float | None
    problem: str | None


class FoundProvider(Struct, frozen=True):
    """`missing_key` names its key's variable, if that is unset and so it was not asked."""

    provider: str
    models: int
    problem: str | None
    missing_key: str | None


class Discovered(Struct, frozen=True):
    """The best model comes first. `need_consent` are those in use that were not probed."""

    providers: list[FoundProvider]
    models: list[FoundModel]
    need_consent: list[str]
