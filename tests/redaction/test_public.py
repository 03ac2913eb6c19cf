import pytest

from orchestrata.redaction.public import for_public
from orchestrata.redaction.redactor import Redactor


@pytest.mark.parametrize(
    ("home", "text", "shown"),
    [
        ("/root", "See /root/a and `/root/b`.", "See ~/a and `~/b`."),
        ("/root", "src/root/a.py, ./root/b and /rooted/c", "src/root/a.py, ./root/b and /rooted/c"),
        ("/", "/usr/bin", "/usr/bin"),
        ("/root", "/root/the-held-value", "~/[redacted]"),
    ],
)
def test_the_home_folder_and_secrets_go_and_other_paths_stay(home, text, shown):
    redactor = Redactor()
    redactor.add_secret("the-held-value")
    assert for_public(redactor, {"HOME": home}, text) == shown
