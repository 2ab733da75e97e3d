"""Frozen vision transformers, read from their published checkpoints."""
