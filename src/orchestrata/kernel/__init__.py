"""The governed run. Start reading at `run.py`.

Its steps, in order, are `failover`, `admission`, an `executor` (here that is `local`, with
`harness_run` and `saving`) and `judge`. `prompt` has what the agent is told.

They work on a `job`, which is a task's `brief` resolved against today's settings, and write to its
`journal`. `services` is what all tasks share, and `kernel` what a user can do to one. Each
subpackage says what it is for.
"""
