"""Views of the ledger for other programs: traces, and the knowledge graph."""
