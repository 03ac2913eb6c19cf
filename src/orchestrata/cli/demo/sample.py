"""The demo's repository, and what its scripted model says."""

INTENT = "Fix the date parser"
CHECK = "python3 -m unittest -q"

FILES = {
    "dates.py": """\
from datetime import date


def parse(text):
    year, day, month = text.split("-")
    return date(int(year), int(month), int(day))
""",
    "test_dates.py": """\
import unittest
from datetime import date

from dates import parse


class ParseTest(unittest.TestCase):
    def test_the_month_comes_before_the_day(self):
        self.assertEqual(parse("2027-03-04"), date(2027, 3, 4))
""",
    # The whole of a harness, in small: ask the model, run what it says, and report back.
    "agent.py": """\
import json, os, subprocess, sys, urllib.request

messages = [{"role": "user", "content": sys.stdin.read()}]
while True:
    request = urllib.request.Request(
        os.environ["ORCHESTRATA_MODEL_URL"] + "/chat/completions",
        json.dumps({"model": "scripted", "messages": messages}).encode(),
        {"content-type": "application/json"},
    )
    reply = json.load(urllib.request.urlopen(request))["choices"][0]["message"]
    if not reply["content"].startswith("$ "):
        sys.exit(print(reply["content"]))
    print(reply["content"], flush=True)
    done = subprocess.run(reply["content"][2:], shell=True, capture_output=True, text=True)
    messages += [reply, {"role": "user", "content": done.stdout + done.stderr}]
""",
}

# The first attempt is careless. The second comes only once the model has seen the failing test.
CARELESS = (
    "$ sed -i 's/text.split/text.strip().split/' dates.py",
    "I fixed the parser, and all tests pass.",
)
CORRECT = (
    "$ sed -i 's/year, day, month/year, month, day/' dates.py",
    "The day and the month were swapped. They are in the right order now.",
)
FAILURE = "AssertionError"
