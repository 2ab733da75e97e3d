"""Searching for a CRF, and building a per-title ladder."""
