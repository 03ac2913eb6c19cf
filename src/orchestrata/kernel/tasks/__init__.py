"""A task's life around its runs: intake, planning, the queue, closing and recovery."""
