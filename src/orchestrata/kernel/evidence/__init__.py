"""What the judge goes by: the checks, their tests, and what the change touches."""
