"""Runs a workflow: it polls the tracker, and feeds the kernel's scheduler."""
