"""The gates: Prolog's judgement of work, before it starts and after it ends."""
