"""From the sensitivity matrix to a lens."""

import numpy as np


def spectrum(sensitivity: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Eigenvalues, falling, and their eigenvectors as columns."""
    values, vectors = np.linalg.eigh(sensitivity)
    values, vectors = values[::-1].clip(min=0), vectors[:, ::-1]
    # An eigenvector's sign is arbitrary; fixing it makes a repeated fit give the same file.
    largest = vectors[np.abs(vectors).argmax(0), np.arange(len(values))]
    return values, vectors * np.sign(largest)


def overlap(first: np.ndarray, second: np.ndarray, rank: int) -> float:
    """How far the top directions of two matrices agree: 1 for one subspace, rank / width by chance."""
    one, other = (spectrum(matrix)[1][:, :rank] for matrix in (first, second))
    return float(np.square(one.T @ other).sum() / rank)
