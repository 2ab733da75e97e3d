"""Encoding a source, and packaging the encodes."""
