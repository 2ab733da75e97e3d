"""Reading, pairing and writing videos."""
