"""Work from outside: a workflow file has a tracker's issues done as tasks.

`workflow` reads the file, `service` serves it, and `places` makes each issue's folder. A tracker
fits the seam in `base`, and is found by its file in `kinds`.
"""
