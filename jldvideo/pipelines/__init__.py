"""Whole jobs, from files to results. They report progress and never print."""
