"""Which tiles to score, and what they say about the rest. Plain arrays only."""
