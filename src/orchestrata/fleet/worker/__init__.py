"""A machine that only executes: `orchestrata worker`.

`service` claims runs while it has a slot. `run` takes each through this machine's own gate and
the kernel's local executor. Its work is judged on the coordinator.
"""
