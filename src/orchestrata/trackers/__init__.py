"""Work from outside: a workflow file has a tracker's issues done as tasks."""
