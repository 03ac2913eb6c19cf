"""The daemon's side of the fleet. It believes nothing that a worker says.

`executor` is what the governed run calls. `finding` waits for a worker, through the daemon's `hub`,
and `remote_run` follows the run there until its work is saved here.
"""
