"""The parameters of the methods on approvals."""

from orchestrata.domain.requests import Count, Params


class ListApprovals(Params, frozen=True):
    """A `task` brings the approvals of its children too."""

    task: str | None = None
    pending: bool = False
    everywhere: bool = False
    limit: Count = 100


class OneApproval(Params, frozen=True):
    approval: str


class DenyApproval(OneApproval, frozen=True):
    reason: str = ""
