"""Each file here has a `KIND`, and its name is what `tracker.kind` says."""
