"""The knowledge graph. It is made from the ledger, and can always be made again."""
