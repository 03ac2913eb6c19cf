"""A run in progress: what its harness asks of the kernel, and what it waits for."""
