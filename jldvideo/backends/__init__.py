"""The few array operations that the network and the rendering are written in, from NumPy and from torch."""
