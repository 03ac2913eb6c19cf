"""Several runs on one goal. Each is a child task, and the whole is judged as one change."""
