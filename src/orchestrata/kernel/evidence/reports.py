"""Reading how many tests ran from a test runner's output, line by line."""

import abc
import re
from collections import Counter
from collections.abc import Collection

from orchestrata.domain.records import Tally

_LINE_BYTES = 2_000
# Code under test can print any number, and not every client can hold one.
_MAX_TESTS = 10**9
_ESCAPES = re.compile(r"\x1b[\[(][\d;?]*[A-Za-z]|\x0f")
_NUMBERED = re.compile(r"(?:^|[,;|] )(\d+) ([a-z]+)")
# What a monorepo's tool puts before each package's lines, as in "packages/api test: ".
_LABEL = r"(?:\S.*: )? *"


def _numbers(text: str) -> Counter[str]:
    return Counter({word: int(number) for number, word in _NUMBERED.findall(text)})


class _Reader(abc.ABC):
    """Adds up one runner's reports. `unfinished` counts those that began and never ended."""

    def __init__(self) -> None:
        self.reported = False
        self.ran = self.skipped = self.unfinished = 0

    @abc.abstractmethod
    def read(self, line: str) -> None: ...

    def add(self, ran: int = 0, skipped: int = 0) -> None:
        self.reported = True
        self.ran += ran
        self.skipped += skipped

    def finish(self, runner: str) -> Tally | None:
        if not self.reported:
            return None
        ran, skipped = (min(max(count, 0), _MAX_TESTS) for count in (self.ran, self.skipped))
        return Tally(runner, ran, skipped, self.unfinished > 0)


class _Pytest(_Reader):
    """It reads the closing summary. Under `-qq` there is none, so it counts the progress marks."""

    _SUMMARY = re.compile(
        r"(?:=+ )?(no tests ran|(?:\d+ [a-z ]+, )*\d+ (?:subtests )?(?:x?passed|x?failed|skipped"
        r"|deselected|errors?|warnings?|rerun)) in [\d.]+(?:s| seconds)\b"
    )
    _PROGRESS = re.compile(r"([.FEsxXRuy,-]+)(?: +\[ *(\d+)(?:%|/(\d+))\])?")
    _STOPPED = re.compile(r"!+ Interrupted: \d+ errors? during|ImportError while loading conftest")
    _HEADING = re.compile(r"[=_]+ (.*) [=_]+$")

    def __init__(self, *, is_expected: bool) -> None:
        super().__init__()
        # A failure's account quotes what the test printed, which may be another run's report.
        # From there on, a summary is pytest's own only if no heading follows it.
        self.is_quoting = False
        self._is_expected = is_expected
        self._summary: Counter[str] | None = None
        self._marks: Counter[str] = Counter()
        self._reached_the_end = False
        self._failed_subtests = 0

    def read(self, line: str) -> None:
        if summary := self._SUMMARY.match(line):
            self._summary = _numbers(summary[1])
            if not self.is_quoting:
                self._count(self._summary)
        elif self._STOPPED.match(line):
            self.add()
        elif heading := self._HEADING.match(line):
            self._summary = None
            self.is_quoting |= heading[1] in ("FAILURES", "ERRORS")
            # The summary's errors also hold modules and teardowns, which are no tests.
            self.ran += heading[1].startswith("ERROR at setup of ")
        elif line.startswith("SUBFAILED"):
            self._failed_subtests += 1
        elif not self.is_quoting and (progress := self._PROGRESS.fullmatch(line)):
            marks, done, total = progress.groups()
            if done or self._is_expected:
                self._marks.update(marks)
                self._reached_the_end |= bool(done) and done == (total or "100")

    def _count(self, said: Counter[str]) -> None:
        # The summary counts a subtest that fails as a test, but not one that passes.
        failed = max(said["failed"] - self._failed_subtests, 0)
        self.add(said["passed"] + said["xpassed"] + failed, said["skipped"] + said["xfailed"])
        self._summary, self._marks, self._failed_subtests = None, Counter(), 0

    def finish(self, runner: str) -> Tally | None:
        marks = self._marks
        if self._summary is not None:
            self._count(self._summary)
        elif not self.reported and marks.keys() & set(".FXEsx"):
            self.add(marks["."] + marks["F"] + marks["X"], marks["s"] + marks["x"])
            self.unfinished += not self._reached_the_end
        return super().finish(runner)


class _Unittest(_Reader):
    _TOTAL = re.compile(r"Ran (\d+) tests? in [\d.]+s$")
    _OUTCOME = re.compile(r"(?:OK|FAILED|NO TESTS RAN) \((.*)\)$")
    _NOT_RUN = re.compile(r"(?:^|, )(?:skipped|expected failures)=(\d+)")
    # A module that cannot be imported is reported as one test.
    _STAND_IN = re.compile(r"ERROR: \S+ \(unittest\.loader\._FailedTest")

    def read(self, line: str) -> None:
        if total := self._TOTAL.match(line):
            self.add(int(total[1]))
        elif self.reported and (outcome := self._OUTCOME.match(line)):
            skipped = sum(map(int, self._NOT_RUN.findall(outcome[1])))
            self.add(-skipped, skipped)
        elif self._STAND_IN.match(line):
            self.ran -= 1


class _Jest(_Reader):
    _SUMMARY = re.compile(rf"{_LABEL}Tests: +((?:\d+ [a-z]+, )*\d+ total)$")
    _NONE = re.compile(rf"{_LABEL}No tests found, exiting")
    _EXIT = re.compile(rf"{_LABEL}● +process\.exit called with")

    def read(self, line: str) -> None:
        if summary := self._SUMMARY.match(line):
            said = _numbers(summary[1])
            self.add(said["passed"] + said["failed"], said["skipped"] + said["todo"])
        elif self._NONE.match(line):
            self.add()
        elif self._EXIT.match(line):
            self.add()
            self.unfinished += 1


class _Vitest(_Reader):
    _SUMMARY = re.compile(rf"{_LABEL}Tests  +(?:no tests|(\d+ [a-z\d |]+) \(\d+\))$")
    _NONE = re.compile(rf"{_LABEL}No test files found, exiting")

    def read(self, line: str) -> None:
        if summary := self._SUMMARY.match(line):
            said = _numbers(summary[1] or "")
            not_run = said["skipped"] + said["todo"] + said["expected"]
            self.add(said["passed"] + said["failed"], not_run)
        elif self._NONE.match(line):
            self.add()


class _Cargo(_Reader):
    """Each test program, and the documentation's examples, has a report of its own."""

    _START = re.compile(r"running \d+ tests?$")
    _RESULT = re.compile(r"test result: (?:ok|FAILED)\. (\d+ passed; .*)")

    def read(self, line: str) -> None:
        if self._START.match(line):
            self.add()
            self.unfinished += 1
        elif result := self._RESULT.match(line):
            said = _numbers(result[1])
            self.add(said["passed"] + said["failed"], said["ignored"])
            self.unfinished -= 1


class _Go(_Reader):
    """Only verbose output names the tests. It ends each package that passes with PASS, then ok."""

    _JSON = re.compile(r'\{.*"Action":"output".*?"Output":"(.*?)\\n"[,}]')
    # A test's own output may lack its line feed, and so come first on the line.
    _TEST = re.compile(r"--- (PASS|FAIL|SKIP): \S+ \([\d.]+s\)$")
    _PACKAGE = re.compile(r"(ok  |FAIL|\?   )\t\S")

    def __init__(self) -> None:
        super().__init__()
        self._is_verbose = self._has_tests = False

    def read(self, line: str) -> None:
        if event := self._JSON.match(line):
            line = event[1].replace("\\t", "\t")
        if test := self._TEST.search(line):
            self.add(test[1] != "SKIP", test[1] == "SKIP")
        elif line.startswith("=== RUN "):
            self._is_verbose = True
        elif line == "PASS":
            self._is_verbose = True
            self.unfinished -= 1
        elif package := self._PACKAGE.match(line):
            self.add()
            self._has_tests |= package[1] != "?   "
            self.unfinished += package[1] == "ok  "

    def finish(self, runner: str) -> Tally | None:
        return super().finish(runner) if self._is_verbose or not self._has_tests else None


class Reports:
    """`expected` names the runners that the check is known to start."""

    def __init__(self, expected: Collection[str] = ()) -> None:
        self._pytest = _Pytest(is_expected="pytest" in expected)
        self._others = {
            "unittest": _Unittest(),
            "jest": _Jest(),
            "vitest": _Vitest(),
            "cargo": _Cargo(),
            "go": _Go(),
        }

    def read(self, raw: bytes) -> None:
        text = _ESCAPES.sub("", raw[:_LINE_BYTES].decode(errors="replace"))
        line = text.rstrip().rpartition("\r")[2]
        self._pytest.read(line)
        if not self._pytest.is_quoting:
            for reader in self._others.values():
                reader.read(line)

    def finish(self) -> tuple[Tally, ...]:
        readers = {"pytest": self._pytest, **self._others}
        return tuple(filter(None, (reader.finish(name) for name, reader in readers.items())))
