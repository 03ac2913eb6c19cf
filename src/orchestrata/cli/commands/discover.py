import shlex

import click
from msgspec.structs import replace

from orchestrata.cli import common
from orchestrata.cli.output import can_prompt, note, say_json, say_table
from orchestrata.cli.progress import working
from orchestrata.domain.discovery import PROBES_PER_PROVIDER, Discover, Discovered, FoundModel
from orchestrata.domain.errors import OrchestrataError, UsageError
from orchestrata.domain.text import some

_HEADINGS = ("MODEL", "$ IN/OUT", "WINDOW", "PROBE", "RUNS PASSED", "SCORE")
_MAX_ROWS = 30


@click.command()
@click.argument("names", metavar="[MODEL]...", nargs=-1)
@click.option(
    "--provider", "providers", metavar="NAME", multiple=True, help="Ask only this one. Repeatable."
)
@click.option(
    "--limit",
    metavar="N",
    type=click.IntRange(0),
    default=PROBES_PER_PROVIDER,
    help=f"How many to probe for each provider: {PROBES_PER_PROVIDER} by default, 0 for none.",
)
@click.option("--paid", is_flag=True, help="Consent to probes of paid and unpriced models.")
@click.option("--all", "everything", is_flag=True, help="Show every model that was found.")
@common.json_option
def discover(
    names: tuple[str, ...],
    providers: tuple[str, ...],
    limit: int,
    paid: bool,
    everything: bool,
    as_json: bool,
) -> None:
    """List the providers' models, probe a few, and score them.

    A probe is three small calls: an answer, a stream and a tool call. It is made of the MODELs
    that you name, written PROVIDER/NAME, or else of some that have not answered one this week.
    """
    client, request = common.connect(), Discover(providers, names, limit, paid)
    if can_prompt():
        note("Listing and probing models. A local one can take a minute to load.")
    with working("asking the providers"):
        found = client.call("models.discover", request, Discovered)
    wanted = found.need_consent if names or limit else []
    question = f"Probe {some(wanted, 20)}? That may cost money: three small calls each."
    if wanted and can_prompt() and click.confirm(question, err=True):
        asked = tuple(each.provider for each in found.providers if each.models)
        request = replace(request, providers=asked, models=tuple(wanted), paid=True)
        found, wanted = client.call("models.discover", request, Discovered), []
    _report(found, len(found.models) if everything else _MAX_ROWS, as_json)
    if wanted:
        cause = f"Not probed, because that may cost money: {some(wanted)}."
        cure = f"To consent, run `orchestrata models discover --paid {shlex.join(wanted)}`."
        if names:
            raise UsageError(cause, cure)
        note(f"{cause} {cure}")
    if not found.models:
        raise OrchestrataError("No model was found.", "Set a provider's key, or start Ollama.")
    if missing := sorted(set(names) - {model.model for model in found.models}):
        raise OrchestrataError(f"No provider lists {some(missing)}.", "--all shows those they do.")


def _report(found: Discovered, rows: int, as_json: bool) -> None:
    if as_json:
        say_json(found)
        return
    shown = sorted(found.models, key=lambda model: not (model.probe or model.problem))[:rows]
    if shown:
        say_table([_HEADINGS, *map(_row, shown)])
    if more := len(found.models) - len(shown):
        note(f"And {more:,} more, which --all shows.")
    for model in shown:
        if problem := model.problem or (model.probe and model.probe.problem):
            note(f"{model.model}: {problem}")
    for provider in found.providers:
        if provider.problem and not provider.missing_key:
            note(provider.problem)
    keyless = [each for each in found.providers if each.missing_key]
    if names := ", ".join(f"{each.provider} (${each.missing_key})" for each in keyless):
        note(f"Not asked, for lack of a key: {names}.")


def _row(model: FoundModel) -> tuple[str, ...]:
    price = "not listed" if model.input_usd is None else f"{model.input_usd:g}/{model.output_usd:g}"
    probed = "no result" if model.problem else "-"
    if probe := model.probe:
        abilities = {"answers": probe.answers, "streams": probe.streams, "tools": probe.calls_tools}
        probed = ", ".join(name for name, passed in abilities.items() if passed) or "failed"
    return (
        model.model,
        "free" if model.free else price,
        f"{model.window:,}" if model.window else "-",
        probed,
        f"{model.runs_passed} of {model.runs_judged}" if model.runs_judged else "-",
        "-" if model.score is None else f"{model.score:.2f}",
    )
