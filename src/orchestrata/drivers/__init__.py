"""How to launch each harness, and how its protocol becomes events."""
