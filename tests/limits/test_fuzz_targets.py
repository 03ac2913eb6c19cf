"""The targets of `fuzz/run` still fit the code that they try."""

import pytest
from targets import NAMES, load


@pytest.mark.parametrize("name", NAMES)
def test_a_target_keeps_its_laws_on_its_seeds(name, tmp_path):
    target, seeds = load(name, tmp_path)
    assert seeds
    for seed in seeds:
        target(seed)
        target(seed[: len(seed) // 2])
