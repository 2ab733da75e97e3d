"""From a name or an array to frames, refusing what is damaged."""
