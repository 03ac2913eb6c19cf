"""Prolog's judgement of work, before it starts and after it ends, and Cedar's of actions."""
