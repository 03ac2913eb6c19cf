"""The workflow file: reading it, trusting it, and rendering its prompt."""
