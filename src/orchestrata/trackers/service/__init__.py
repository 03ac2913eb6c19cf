"""Serves a workflow: it claims a tracker's issues, and keeps each in line with its task.

`service` polls, and `steps` decides what each issue needs next. `starting` hands a task to the
kernel, which schedules, runs and judges it as it does any other. `outcomes` reports the result.
"""
