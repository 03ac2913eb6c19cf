"""Confinement: what a sandbox shows, and how a process runs in one."""
