"""The lens file, the shipped lenses, and the variants that read through them."""
