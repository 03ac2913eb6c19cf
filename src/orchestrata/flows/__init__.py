"""Several runs on one goal. Each is a child task, and the whole is judged as one change.

`executor` is what the governed run sees of a team, and `course` says what comes in which order.
`patterns`, `roadmap` and `board` each cut the goal into pieces. `team` has a child do each one,
through the same code as the tool `delegate`.
"""
