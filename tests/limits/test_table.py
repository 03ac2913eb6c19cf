"""`docs/limits.md` gives each limit as the code has it, and leaves none out."""

import ast
import contextlib
import re

from orchestrata.config.units import format_size
from support.user import ROOT

SOURCE = ROOT / "src/orchestrata"
ROW = re.compile(r'^\|[^|]*(.*)\]\(\.\./src/orchestrata/(\S+) "(.*)"\) \|$', re.MULTILINE)
A_LIMIT = re.compile(r"_?(MAX|MOST|LARGEST|DEEPEST)(_|$)")
# These size a cache, an estimate, an excerpt or a retry. No input is refused or lost for them.
INTERNAL = {
    "cli/commands/discover.py": "_MAX_ROWS",
    "cli/commands/trace.py": "_MAX_RETRIES",
    "cli/completing.py": "_MAX_TASKS",
    "config/harnesses/codex.py": "MAX_INPUT",
    "config/roles.py": "_MAX_FREE_DEFAULTS",
    "config/units.py": "_LARGEST",
    "export/traces/feed.py": "_MAX_TRACERS",
    "export/traces/tracer.py": "_MAX_OPEN",
    "fleet/worker/stores.py": "_MAX_HAVES",
    "flows/graphs.py": "_MAX_STEPS",
    "kernel/evidence/added_secrets.py": "_MAX_SOUGHT",
    "kernel/environment/trial_causes.py": "_MOST",
    "kernel/agents/compacting.py": "_MAX_REFUSALS _MAX_CALLS",
    "kernel/evidence/reports.py": "_MAX_TESTS",
    "kernel/evidence/runners.py": "_MAX_COMMAND_CHARS",
    "kernel/outline/symbols.py": "_MAX_NESTING _MAX_SIGNATURE",
    "kernel/environment/setup_cache.py": "_LARGEST_COPY",
    "kernel/agents/provider_survey.py": "_MAX_UNDECIDED",
    "models/compaction/compactor.py": "_MAX_SUMMARIES",
    "models/compaction/cut.py": "_MAX_CHARS_PER_TOKEN",
    "models/failures.py": "_MAX_DETAIL_CHARS",
    "models/health.py": "MAX_LIMITS_IN_A_ROW",
    "models/meter.py": "_MAX_ESTIMATED_INPUT",
    "models/price_book.py": "_MAX_ENTRIES",
    "models/rates.py": "MAX_TOKENS",
    "models/request.py": "_LARGEST_INPUT",
    "models/sanitiser/finding.py": "_MAX_SCANNED _MAX_FOUND_TO_KEEP _MAX_REMEMBERED"
    " _MAX_REMEMBERED_BYTES",
    "models/sanitiser/restoring.py": "MAX_WAITING_EVENTS _MAX_WAITING_BYTES",
    "models/single_call.py": "_MAX_OUTPUT_TOKENS",
    "redaction/escapes.py": "_DEEPEST",
    "redaction/redactor.py": "_MAX_PASSES _MAX_MET _MAX_NOTED_CHARS",
    "redaction/remnants.py": "_MAX_TRIED",
    "sandbox/bubblewrap.py": "_MAX_BINDS",
    "sandbox/exposure.py": "_MAX_LINKS",
    "trackers/service/reading.py": "_MAX_MALFORMED",
}


def constants(file):
    """Read without an import, which some modules answer by running."""
    found = {"GIB": 2**30}
    for node in ast.parse(file.read_text()).body:
        if isinstance(node, ast.Assign) and "(" not in ast.unparse(node.value)[1:]:
            with contextlib.suppress(NameError):
                exec(ast.unparse(node), {"__builtins__": {}}, found)
    return found


def rows():
    return ROW.findall((ROOT / "docs/limits.md").read_text())


def test_each_figure_is_the_codes():
    assert len(rows()) > 50
    for said, file, names in rows():
        figures = re.findall(r"\d+(?:,\d{3})*(?: [KMG]iB)?", said)
        figures += [each.split()[0] for each in figures]
        for value in map(constants(SOURCE / file).get, names.split()):
            for number in value if isinstance(value, tuple) else [value]:
                assert {f"{number:,}", format_size(number)} & set(figures), (file, names, number)


def test_no_limit_is_left_out():
    listed = {(file, name) for _, file, names in rows() for name in names.split()}
    listed |= {(file, name) for file, names in INTERNAL.items() for name in names.split()}
    in_code = {
        (str(file.relative_to(SOURCE)), name)
        for file in SOURCE.rglob("*.py")
        for names in re.findall(r"^([A-Z_, ]+) = ", file.read_text(), re.MULTILINE)
        for name in names.split(", ")
        if A_LIMIT.match(name)
    }
    assert not in_code - listed, "give each a row in docs/limits.md, or add it to INTERNAL"
