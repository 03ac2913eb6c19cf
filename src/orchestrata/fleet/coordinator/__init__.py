"""The daemon's side of the fleet. It believes nothing that a worker says."""
