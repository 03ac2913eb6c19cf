"""The names of the tools that a setting or a policy can grant."""

from pathlib import Path

# Only the files' names are read, as settings and policies are also checked with no daemon.
_FOLDER = Path(__file__).parents[1] / "server/agent_tools"
AGENT_TOOLS = tuple(sorted(file.stem for file in _FOLDER.glob("[a-z]*.py")))
# Only the task of a tracker's issue gets the last three.
SERVED_TOOLS = (*AGENT_TOOLS, "linear_graphql", "github_api", "open_pull_request")
# The first two are a harness's own.
TOOLS = ("shell", "edit", *SERVED_TOOLS)
