"""The board: cards that pass two human gates, a council before the first and a build between."""
