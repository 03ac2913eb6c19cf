import pytest
from msgspec.structs import replace

from orchestrata.domain.errors import Blocked
from orchestrata.domain.records import Run
from orchestrata.domain.usage import Usage
from orchestrata.kernel.failover import MAX_FRUITLESS_RUNS, require_some_answer


def test_runs_that_cost_no_attempt_are_bounded_unless_a_model_answers():
    names = dict.fromkeys(("id", "task_id", "agent", "driver", "started"), "x")
    run = Run(**names, attempt=1, status="exhausted")
    nearly = [run] * (MAX_FRUITLESS_RUNS - 1)
    require_some_answer([*nearly, replace(run, usage=Usage(1, 1)), *nearly])
    with pytest.raises(Blocked, match="No model has answered"):
        require_some_answer([*nearly, run])
