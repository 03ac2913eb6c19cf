"""Strict Liquid, with bounds on what a template may cost and no way to read a file."""

import functools
import re
from collections.abc import Callable, Iterator, Mapping, Sized
from typing import Any

from liquid import BoundTemplate, Environment, StrictUndefined
from liquid.exceptions import LiquidError

from orchestrata.domain.issues import Issue, Workflow
from orchestrata.domain.text import one_line
from orchestrata.kernel.tasks.intake import MAX_TEXT_CHARS
from orchestrata.trackers.workflow.errors import WorkflowError

_DEFAULT = "{{ issue.identifier }}: {{ issue.title }}\n\n{{ issue.description }}"
_MAX_ITEMS = 10_000
_LONGEST_VALUE = 8 * MAX_TEXT_CHARS
_OPENING = re.compile(r"\{%-?\s*(raw|doc)\s*-?%\}|\{[{%]")
_CURE = "A prompt can use `issue`, `attempt` and Liquid's standard tags and filters."


class _Liquid(Environment):
    loop_iteration_limit = _MAX_ITEMS
    output_stream_limit = MAX_TEXT_CHARS
    local_namespace_limit = _LONGEST_VALUE


@functools.lru_cache(maxsize=8)
def _parse(text: str) -> BoundTemplate:
    liquid = _Liquid(undefined=StrictUndefined)
    del liquid.tags["include"], liquid.tags["render"]
    liquid.filters = {name: _bounded(name, each) for name, each in liquid.filters.items()}
    return liquid.from_string(text)


def _bounded(name: str, function: Callable[..., object]) -> Callable[..., object]:
    """Liquid's own limits do not see what passes from one filter to the next."""

    @functools.wraps(function)
    def bounded(value: Any, *arguments: Any, **options: Any) -> object:
        sizes = [len(each) if isinstance(each, Sized) else 1 for each in (value, *arguments)]
        size = sum(sizes)
        if name == "replace" and len(arguments) == 2:
            size += str(value).count(str(arguments[0])) * sizes[2]
        elif name == "join" and arguments and not isinstance(value, str):
            size += sizes[0] * sizes[1]
        vast = any(isinstance(each, range) and each[_MAX_ITEMS:] for each in (value, *arguments))
        if vast or size > _LONGEST_VALUE:
            raise LiquidError(f"the filter '{name}' is given too much", token=None)
        return function(value, *arguments, **options)

    return bounded


def _require_closed(workflow: Workflow) -> None:
    """For each opening that is never closed, Liquid searches the rest of the text, or worse."""
    text, end = workflow.template, 0
    while opening := _OPENING.search(text, end):
        name = f"end{opening[1]}" if opening[1] else "}}" if opening[0] == "{{" else "%}"
        pattern = rf"\{{%-?\s*{name}\s*-?%\}}" if opening[1] else name
        if not (closing := re.compile(pattern).search(text, opening.end())):
            problem = f"expected '{name}', found end of file"
            raise _at("template_parse_error", workflow, opening.start(), problem)
        end = closing.end()


def parsed(workflow: Workflow) -> BoundTemplate:
    _require_closed(workflow)
    try:
        return _parse(workflow.template or _DEFAULT)
    except LiquidError as error:
        raise _named("template_parse_error", workflow, error) from None


def filled(workflow: Workflow, variables: Mapping[str, object]) -> str:
    template = parsed(workflow)
    try:
        return template.render(variables)
    except (LiquidError, ArithmeticError, ValueError, TypeError, LookupError) as error:
        raise _named("template_render_error", workflow, error) from None


def require_known_names(workflow: Workflow) -> None:
    """Finds, in every branch, what would fail once an issue took that branch."""
    if first := min(_unknown(parsed(workflow)), default=None):
        raise _at("template_render_error", workflow, *first)


def _unknown(template: BoundTemplate) -> Iterator[tuple[int, str]]:
    found = template.analyze(include_partials=False)
    for name, spans in found.filters.items():
        if name not in template.env.filters:
            yield spans[0].index, f"unknown filter '{name}'"
    for name, uses in found.globals.items():
        for use in uses if name not in found.locals else ():
            field = use.segments[1] if name == "issue" and use.segments[1:] else "id"
            is_field = not isinstance(field, str) or field in Issue.__struct_fields__
            if name not in ("issue", "attempt", "now", "today") or not is_field:
                yield use.span.index, f"{use} is undefined"


def _named(code: str, workflow: Workflow, error: Exception) -> WorkflowError:
    token = error.token if isinstance(error, LiquidError) else None
    message = str(error.args[0] if error.args else error)
    # The end of the template has the index -1, and a limit that is passed has no place.
    return _at(code, workflow, token.start_index if token else 0, message)


def _at(code: str, workflow: Workflow, index: int, message: str) -> WorkflowError:
    line = workflow.template_line + workflow.template.count("\n", 0, index)
    said = one_line(message, 200).removesuffix(".")
    return WorkflowError(code, f"{workflow.path}, line {line}: {said}.", _CURE)
