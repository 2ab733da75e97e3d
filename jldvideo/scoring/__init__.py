"""From paired pixels to distances."""
