"""Where the encode's picture lies in the reference, and what both files show."""
