"""Evidence that a check's tests ran: who runs them, what they report, and the base's counts."""
