"""The gateway that all model traffic passes: it adds the key, meters and enforces budgets."""
