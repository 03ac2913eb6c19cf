"""What an agent may read. Whatever is not named here is refused.

`scripts/linear-schema` checks these tables against Linear's schema.
"""

# For each type, the fields that lead to another. `[Issue]` is a connection.
EDGES = {
    "Query": {
        "issue": "Issue",
        "issues": "[Issue]",
        "comment": "Comment",
        "comments": "[Comment]",
        "project": "Project",
        "projects": "[Project]",
        "team": "Team",
        "teams": "[Team]",
        "workflowStates": "[WorkflowState]",
        "viewer": "User",
    },
    "Mutation": {"commentCreate": "CommentPayload", "commentUpdate": "CommentPayload"},
    "CommentPayload": {"comment": "Comment"},
    "Issue": {
        "state": "WorkflowState",
        "team": "Team",
        "project": "Project",
        "projectMilestone": "ProjectMilestone",
        "cycle": "Cycle",
        "assignee": "User",
        "creator": "User",
        "labels": "[IssueLabel]",
        "comments": "[Comment]",
        "attachments": "[Attachment]",
        "parent": "Issue",
        "children": "[Issue]",
        "relations": "[IssueRelation]",
        "inverseRelations": "[IssueRelation]",
    },
    "IssueRelation": {"issue": "Issue", "relatedIssue": "Issue"},
    "Comment": {
        "issue": "Issue",
        "parent": "Comment",
        "children": "[Comment]",
        "user": "User",
        "resolvingUser": "User",
        "botActor": "ActorBot",
        "externalUser": "ExternalUser",
    },
    "Project": {"issues": "[Issue]", "lead": "User", "projectMilestones": "[ProjectMilestone]"},
    "Team": {"states": "[WorkflowState]", "labels": "[IssueLabel]", "issues": "[Issue]"},
    "WorkflowState": {"team": "Team"},
}

# These types belong to the whole workspace, and some hold secrets. Any other shows all its values.
VALUES = {
    "Query": "",
    "User": "id name displayName email url app isMe active",
    "ExternalUser": "id name displayName",
    "Team": "id key name",
    "Cycle": "id name number startsAt endsAt",
}

# A filter could ask about what lies outside, one guess at a time, so its keys are named too.
FILTER_KEYS = (
    "and or some every null eq neq in nin lt lte gt gte eqIgnoreCase neqIgnoreCase contains "
    "containsIgnoreCase notContains notContainsIgnoreCase startsWith startsWithIgnoreCase endsWith "
    "id number title description priority estimate dueDate createdAt updatedAt completedAt "
    "state labels team project assignee creator user issue comments "
    "name displayName email isMe type key slugId body url sourceType"
)

ARGUMENTS = {
    "id": "String!",
    "name": "String!",
    "first": "Int",
    "last": "Int",
    "after": "String",
    "before": "String",
    "orderBy": "PaginationOrderBy",
    "includeArchived": "Boolean",
    "includeDeprecated": "Boolean",
}

# The way from each type to the id of the project or team that it belongs to.
OWNERS = {
    "Issue": ("project", "id"),
    "Comment": ("issue", "project", "id"),
    "Project": ("id",),
    "Team": ("id",),
    "WorkflowState": ("team", "id"),
}
