"""Scoring many titles on a Dask cluster."""
