"""The graph's shape, and the part of it that one task makes."""

from collections.abc import Iterable, Sequence

from orchestrata.domain.events import Event, Verdict
from orchestrata.domain.graph import Edge, Label, Node, Outcome, Relation
from orchestrata.domain.records import Run, Task
from orchestrata.domain.text import head
from orchestrata.domain.usage import Usage
from orchestrata.ledger.history import Past

_SPENT = {"tokens": int, "usd": float}
# Beside `id` and `name`, which every node has.
PROPERTIES: dict[Label, dict[str, type]] = {
    "Project": {"root": str},
    "Session": {"checkout": str},
    "Intent": {
        **dict.fromkeys(("title", "text", "summary", "status", "verdict", "agent"), str),
        **dict.fromkeys(("branch", "sha", "issue", "pull_request", "created", "updated"), str),
        "verified": bool,
        **_SPENT,
    },
    "Artifact": {"path": str, "project": str},
    "Run": {
        **dict.fromkeys(("status", "driver", "summary", "sha", "started", "ended"), str),
        "attempt": int,
        **_SPENT,
    },
    "Agent": {},
    "Verdict": {
        **dict.fromkeys(("outcome", "reasons", "sha", "created"), str),
        **dict.fromkeys(("passed", "verified"), bool),
    },
}
ENDS: dict[Relation, tuple[Label, Label]] = {
    "HAS_SESSION": ("Project", "Session"),
    "HAS_INTENT": ("Session", "Intent"),
    "PRODUCED": ("Intent", "Artifact"),
    "DELEGATED": ("Intent", "Intent"),
    "HAS_RUN": ("Intent", "Run"),
    "RUN_BY": ("Run", "Agent"),
    "HAS_VERDICT": ("Run", "Verdict"),
}

_TEXT_CHARS = 1_000


def outcome_of(verdict: Verdict) -> Outcome:
    return "refused" if not verdict.passed else "held" if verdict.holds else "passed"


def standing_verdict(task: Task, verdicts: Sequence[Event[Verdict]]) -> Verdict | None:
    """A verdict on earlier work says nothing of what the task holds now."""
    latest = verdicts[-1].payload if verdicts else None
    return latest if latest and latest.commit == task.commit else None


def artifact_id(project_root: str, path: str) -> str:
    return f"file:{project_root}//{path}"


class Subgraph:
    def __init__(self) -> None:
        self.nodes: dict[str, Node] = {}
        self.edges: dict[Edge, None] = {}

    def add(self, past: Past, task: Task, paths: Iterable[str]) -> None:
        """The edge from its parent is added too, though the parent itself is not."""
        root, verdicts = task.project_root, past.verdicts(task.id)
        project = Node(f"project:{root}", "Project", task.project, {"root": root})
        self.nodes[project.id] = project
        session = Node(task.session_id, "Session", task.session_id, {"checkout": task.checkout})
        self._link(project.id, "HAS_SESSION", session)
        self._link(session.id, "HAS_INTENT", _intent(task, standing_verdict(task, verdicts)))
        if task.parent_id:
            self.edges[Edge(task.parent_id, "DELEGATED", task.id)] = None
        for path in paths:
            properties = {"path": path, "project": task.project}
            artifact = Node(artifact_id(root, path), "Artifact", path, properties)
            self._link(task.id, "PRODUCED", artifact)
        for run in past.runs(task.id):
            self._link(task.id, "HAS_RUN", _run(run))
            self._link(run.id, "RUN_BY", Node(f"agent:{run.agent}", "Agent", run.agent))
        for event in verdicts:
            if event.run_id in self.nodes:
                self._link(event.run_id, "HAS_VERDICT", _verdict(event))

    def _link(self, source: str, relation: Relation, target: Node) -> None:
        self.nodes[target.id] = target
        self.edges[Edge(source, relation, target.id)] = None


def _intent(task: Task, verdict: Verdict | None) -> Node:
    copied = ("title", "status", "agent", "branch", "verified", "created", "updated")
    properties = {name: getattr(task, name) for name in copied} | {
        "text": task.text or task.title,
        "summary": head(task.summary, _TEXT_CHARS),
        "verdict": outcome_of(verdict) if verdict else None,
        "sha": task.commit,
        "issue": task.issue.identifier if task.issue else None,
        "pull_request": task.pull_request.url if task.pull_request else None,
    }
    return Node(task.id, "Intent", task.title, properties | _spent(task.usage))


def _run(run: Run) -> Node:
    copied = ("attempt", "status", "driver", "started", "ended")
    properties = {name: getattr(run, name) for name in copied}
    properties |= {"summary": head(run.summary, _TEXT_CHARS), "sha": run.commit}
    return Node(run.id, "Run", f"attempt {run.attempt}", properties | _spent(run.usage))


def _verdict(event: Event[Verdict]) -> Node:
    verdict = event.payload
    properties = {
        "outcome": outcome_of(verdict),
        "passed": verdict.passed,
        "verified": verdict.verified,
        "reasons": head("\n".join(verdict.reasons or verdict.holds), _TEXT_CHARS),
        "sha": verdict.commit,
        "created": event.ts,
    }
    return Node(f"verdict:{event.seq}", "Verdict", outcome_of(verdict), properties)


def _spent(usage: Usage) -> dict[str, float | None]:
    return {"tokens": usage.tokens, "usd": usage.usd}
