"""Everything that we ask Linear. `scripts/linear-schema` checks each public name here.

A query may cost 10,000 points, and a list multiplies the cost of what is in it by its `first`.
So a page brings ten labels and relations for each issue, and the rare rest is asked for apart.
"""

_MORE = "pageInfo { hasNextPage endCursor }"
_RELATION = "type issue { id identifier state { name } }"
_ISSUES = f"""
    nodes {{
      id identifier title description priority branchName url createdAt updatedAt
      state {{ name type }}
      assignee {{ id email }}
      labels(first: 10) {{ nodes {{ name }} pageInfo {{ hasNextPage }} }}
      inverseRelations(first: 10) {{ nodes {{ {_RELATION} }} pageInfo {{ hasNextPage }} }}
    }}
    {_MORE}"""

SCOPE = """
query Scope($slug: String!) {
  viewer { id }
  projects(filter: {slugId: {eq: $slug}}, first: 1) { nodes { id } }
}"""

BY_STATES = f"""
query ByStates($project: ID!, $states: [WorkflowStateFilter!]!, $after: String) {{
  issues(
    filter: {{project: {{id: {{eq: $project}}}}, state: {{or: $states}}}}
    first: 50
    after: $after
  ) {{ {_ISSUES} }}
}}"""

BY_IDS = f"""
query ByIds($project: ID!, $ids: [ID!]!, $first: Int!, $after: String) {{
  issues(
    filter: {{project: {{id: {{eq: $project}}}}, id: {{in: $ids}}}}
    first: $first
    after: $after
  ) {{ {_ISSUES} }}
}}"""

BY_NUMBER = f"""
query ByNumber($project: ID!, $team: String!, $number: Float!, $after: String) {{
  issues(
    filter: {{
      project: {{id: {{eq: $project}}}}
      team: {{key: {{eqIgnoreCase: $team}}}}
      number: {{eq: $number}}
    }}
    first: 1
    after: $after
  ) {{ {_ISSUES} }}
}}"""

LABELS = f"""
query Labels($id: String!, $after: String) {{
  issue(id: $id) {{ labels(first: 50, after: $after) {{ nodes {{ name }} {_MORE} }} }}
}}"""

RELATIONS = f"""
query Relations($id: String!, $after: String) {{
  issue(id: $id) {{
    inverseRelations(first: 50, after: $after) {{ nodes {{ {_RELATION} }} {_MORE} }}
  }}
}}"""

ORIGIN = """
query Origin($id: String!) {
  issue(id: $id) {
    title description integrationSourceType
    creator { app }
    externalUserCreator { id }
    asksExternalUserRequester { id }
  }
}"""

HISTORY = f"""
query History($id: String!, $after: String) {{
  issue(id: $id) {{
    history(first: 50, after: $after) {{
      nodes {{
        createdAt updatedAt updatedDescription toTitle
        actor {{ app }}
        botActor {{ type }}
        addedLabels {{ name }}
      }}
      {_MORE}
    }}
  }}
}}"""

STATES = f"""
query States($id: String!, $after: String) {{
  issue(id: $id) {{ team {{ states(first: 50, after: $after) {{ nodes {{ id name }} {_MORE} }} }} }}
}}"""

TEAM = """
query Team($id: String!) { issue(id: $id) { team { id } } }"""

REPLIES = f"""
query Replies($ids: [ID!]!, $since: DateTimeOrDuration!, $after: String) {{
  comments(
    filter: {{issue: {{id: {{in: $ids}}}}, createdAt: {{gte: $since}}}}
    first: 50
    after: $after
  ) {{
    nodes {{
      id body createdAt
      issue {{ id }}
      user {{ displayName app }}
      botActor {{ type }}
      externalUser {{ id }}
    }}
    {_MORE}
  }}
}}"""

HAS_COMMENT = """
query HasComment($id: ID!, $issue: ID!) {
  comments(filter: {id: {eq: $id}, issue: {id: {eq: $issue}}}, first: 1, includeArchived: true) {
    nodes { id }
  }
}"""

POST = """
mutation Post($id: String!, $issue: String!, $body: String!) {
  commentCreate(input: {id: $id, issueId: $issue, body: $body}) { success }
}"""

MOVE = """
mutation Move($id: String!, $state: String!) {
  issueUpdate(id: $id, input: {stateId: $state}) { success }
}"""
