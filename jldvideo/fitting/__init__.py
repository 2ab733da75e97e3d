"""Fitting a lens from unlabelled pictures."""
