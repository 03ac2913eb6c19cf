import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from orchestrata.cli import common, exit_codes
from orchestrata.cli.output import note, say, say_json
from orchestrata.domain.errors import OrchestrataError, UsageError
from orchestrata.domain.extras import needing
from orchestrata.domain.text import counted

if TYPE_CHECKING:
    from orchestrata.config.traces import Endpoint
    from orchestrata.export.traces.spans import Span

_MAX_RETRIES = 5
_LONGEST_WAIT_SECONDS = 120


@click.group()
def trace() -> None:
    """Export runs as traces, for HALO or an OpenTelemetry collector."""


@trace.command()
@common.task_argument
@common.everywhere_option
@click.option("--since", metavar="TIME", help="Only runs that began this recently, such as 12h.")
@click.option("--otlp", "url", metavar="URL", help="Send them to this collector, by OTLP/HTTP.")
@click.option(
    "--header",
    "headers",
    metavar="'NAME: VALUE'",
    multiple=True,
    help="A header for the collector, in which $NAME is looked up. Repeatable.",
)
@common.json_option
def export(
    task_id: str | None,
    everywhere: bool,
    since: str | None,
    url: str | None,
    headers: tuple[str, ...],
    as_json: bool,
) -> int:
    """Print one span a line, for the project's runs or those of one task and its children."""
    from orchestrata.export.traces.choosing import chosen_spans
    from orchestrata.export.traces.spans import json_line

    endpoint = _endpoint(url, headers)
    folder = None if everywhere else Path(common.current_folder())
    spans = chosen_spans(os.environ, task_id, folder, _start(since), endpoint)
    if endpoint:
        return _send(spans, endpoint, as_json)
    written = sum(map(sys.stdout.buffer.write, map(json_line, spans)))
    if not written:
        note("There are no such runs.")
    return exit_codes.SUCCESS


def _start(since: str | None) -> str:
    from orchestrata.config.units import parse_duration, parse_flag
    from orchestrata.ledger.stamps import ago

    return "" if since is None else ago(parse_flag("--since", since, parse_duration))


def _endpoint(url: str | None, headers: tuple[str, ...]) -> "Endpoint | None":
    from orchestrata.config.traces import endpoint
    from orchestrata.config.values import clean_url

    if url is None:
        if headers:
            raise UsageError("--header is for a collector.", "Name one with --otlp.")
        return None
    if not (clean := clean_url(url)):
        raise UsageError(
            "--otlp is not a plain http or https URL.",
            "Write one such as http://localhost:4318, with no password or query.",
        )
    pairs = (header.partition(":") for header in headers)
    return endpoint(clean, {name.strip(): value.strip() for name, _, value in pairs}, os.environ)


def _send(spans: "Iterator[Span]", endpoint: "Endpoint", as_json: bool) -> int:
    import asyncio

    retries: dict[int, int] = {}

    def waiting(cause: str, seconds: float) -> None:
        done = collector.accepted + collector.rejected
        retries[done] = retries.get(done, 0) + 1
        if retries[done] > _MAX_RETRIES or seconds > _LONGEST_WAIT_SECONDS:
            sent = counted(collector.accepted, "span")
            raise OrchestrataError(cause, f"It has accepted {sent}. Run this again later.")
        if retries[done] == 1:
            note(f"{cause} Trying again.")

    async def send() -> None:
        async with collector:
            await collector.send(spans)

    module = needing("otlp", "orchestrata.export.traces.collector")
    collector = module.Collector(endpoint, waiting, note)
    asyncio.run(send())
    if as_json:
        say_json({"accepted": collector.accepted, "rejected": collector.rejected})
    else:
        say(f"The collector accepted {counted(collector.accepted, 'span')}.")
    return exit_codes.FAILURE if collector.rejected else exit_codes.SUCCESS
