"""The governed run. Start reading at `run.py`: the files beside it are its steps.

`kernel.py` has what a user can do to a task. Each subpackage says what it is for.
"""
