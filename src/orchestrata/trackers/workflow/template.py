"""Strict Liquid, with bounds on what a template may cost and no way to read a file."""

import functools
import re
from collections.abc import Mapping

from liquid import BoundTemplate, Environment, StrictUndefined
from liquid.exceptions import LiquidError

from orchestrata.domain.issues import Workflow
from orchestrata.domain.text import one_line
from orchestrata.kernel.intake import MAX_TEXT_CHARS
from orchestrata.trackers.workflow.errors import WorkflowError

_DEFAULT = "{{ issue.identifier }}: {{ issue.title }}\n\n{{ issue.description }}"
_CURE = "A prompt can use `issue`, `attempt` and Liquid's standard tags and filters."


class _Liquid(Environment):
    loop_iteration_limit = 10_000
    output_stream_limit = MAX_TEXT_CHARS
    local_namespace_limit = 8 * MAX_TEXT_CHARS


@functools.lru_cache(maxsize=8)
def _parse(text: str) -> BoundTemplate:
    liquid = _Liquid(undefined=StrictUndefined)
    del liquid.tags["include"], liquid.tags["render"]
    return liquid.from_string(text)


def parsed(workflow: Workflow) -> BoundTemplate:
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


def _named(code: str, workflow: Workflow, error: Exception) -> WorkflowError:
    line, message = workflow.template_line, str(error.args[0] if error.args else error)
    if isinstance(error, LiquidError) and error.token and error.token.start_index >= 0:
        line += workflow.template.count("\n", 0, error.token.start_index)
    said = re.sub(r"\.$", "", one_line(message, 200))
    return WorkflowError(code, f"{workflow.path}, line {line}: {said}.", _CURE)
