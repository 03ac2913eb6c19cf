"""A machine that only executes: `orchestrata worker`."""
