import pytest

from orchestrata.policy.gates import Gates, rule_files


@pytest.fixture
async def gates():
    gates = Gates("swipl")
    yield gates
    await gates.close()


@pytest.fixture
def rules(tmp_path):
    """Write a rule file, and return all the rule files of its folder."""

    def write(text: str | bytes, name: str = "policy/mine.pl"):
        file = tmp_path / name
        file.parent.mkdir(exist_ok=True)
        file.write_bytes(text.encode() if isinstance(text, str) else text)
        return rule_files(file.parent)

    return write
