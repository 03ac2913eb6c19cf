"""The demo: a sample repository, a small agent, and a scripted model."""
