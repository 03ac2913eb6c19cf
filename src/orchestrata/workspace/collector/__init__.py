"""Turns a workspace into git trees. This program runs in a sandbox, and imports almost nothing.

It uses a git directory of ours, and never the agent's. It leaves there `work.pack`, perhaps
`history.pack` and LFS objects, and `result`: NUL-separated entries, each a tag, a space and a
value.
"""
