import inspect

import pytest
from real_use import machines, repositories
from real_use.journey import Journey

CASES = [
    case
    for module in (repositories, machines)
    for name, case in vars(module).items()
    if inspect.isfunction(case) and not name.startswith("_")
]


@pytest.mark.parametrize("case", CASES)
def test_alone(tmp_path, case):
    user = Journey(tmp_path)
    try:
        case(user)
        user.make()
    finally:
        assert "Traceback" not in user.leave()
