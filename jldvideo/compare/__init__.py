"""One reference against its encodes, from related files to results."""
