import pytest
from drivers.bench import KINDS, Bench

from orchestrata.config.harnesses import HARNESSES


def _bench(*kinds):
    @pytest.fixture(params=kinds)
    def bench(request, tmp_path):
        return Bench(request.param, tmp_path)

    return bench


agent = _bench(*KINDS)
resuming = _bench(*HARNESSES, "acp")
harness = _bench(*HARNESSES)
# These start in a fraction of a second, where the others take several.
quick = _bench("claude", "codex")
protocol = _bench("claude", "codex", "acp")
claude = _bench("claude")
codex = _bench("codex")
acp = _bench("acp")
command = _bench("command")
