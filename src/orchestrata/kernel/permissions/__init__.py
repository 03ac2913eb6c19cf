"""What a run may do: Cedar's decisions, tokens, approvals and the audit chain."""
