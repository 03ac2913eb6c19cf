"""What is kept on disk: backing it up, restoring it, and keeping it within bounds."""
