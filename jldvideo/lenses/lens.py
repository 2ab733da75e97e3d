"""A lens, and its file: safetensors, never a pickle."""

import hashlib
import json
import os
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from jldvideo.errors import JldError
from jldvideo.files import replacing

FORMAT_VERSION = 1
MAX_FILE_BYTES = 256 * 2**20
_TENSORS = ("basis", "sensitivity", "eigenvalues")
_LIMITS = {"block": (0, 256), "patch": (1, 256), "tubelet": (1, 64), "frames": (1, 64), "side": (1, 1024)}


@dataclass(frozen=True)
class Origin:
    """The weights that a lens belongs to, and the shape of their input."""

    family: str
    encoder: str  # A hub name or a folder.
    revision: str  # Empty for a folder.
    weights_sha256: str  # The stem and the blocks up to `block`.
    all_weights_sha256: str
    block: int  # Tokens are read after this many blocks.
    patch: int
    tubelet: int  # Frames in a token.
    frames: int  # Frames and side of the crops that were fitted on.
    side: int


@dataclass(frozen=True, eq=False)
class Lens:
    """The directions of an early layer to which an encoder's output responds most."""

    basis: np.ndarray  # (width, rank), strongest first.
    sensitivity: np.ndarray  # (width, width): the matrix M.
    eigenvalues: np.ndarray  # (width,), falling.
    origin: Origin
    fit: dict[str, Any]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Lens) and (self.sha256, self.origin) == (other.sha256, other.origin)

    def __hash__(self) -> int:
        return hash(self.sha256)

    @property
    def rank(self) -> int:
        return int(self.basis.shape[1])

    @property
    def trace_share(self) -> float:
        return float(self.eigenvalues[: self.rank].sum() / self.eigenvalues.sum())

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.basis.tobytes() + self.origin.weights_sha256.encode()).hexdigest()

    def save(self, path: str | os.PathLike[str]) -> None:
        metadata = {key: str(value) for key, value in asdict(self.origin).items()}
        metadata |= {"format": "jldvideo-lens", "version": str(FORMAT_VERSION), "fit": json.dumps(self.fit)}
        tensors = {name: np.ascontiguousarray(getattr(self, name), np.float32) for name in _TENSORS}
        with replacing(Path(path)) as scratch:
            scratch.write_bytes(save(tensors, metadata))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Lens:
        try:
            if Path(path).stat().st_size > MAX_FILE_BYTES:
                raise ValueError("it is larger than the limit of 256 MiB")
            with safe_open(path, framework="np") as file:
                metadata = file.metadata() or {}
                if metadata.get("format") != "jldvideo-lens":
                    raise ValueError("it was not written by `jldvideo fit`")
                if int(metadata["version"]) > FORMAT_VERSION:
                    raise ValueError(f"its format {metadata['version']} needs a newer jldvideo")
                basis, sensitivity, eigenvalues = (file.get_tensor(name) for name in _TENSORS)
            values: dict[str, Any] = {entry.name: metadata[entry.name] for entry in fields(Origin)}
            values.update((key, int(values[key])) for key in _LIMITS)
            origin = Origin(**values)
            lens = cls(basis, sensitivity, eigenvalues, origin, json.loads(metadata["fit"]))
            lens._check()
        except (OSError, ValueError, KeyError, TypeError, SafetensorError) as error:
            raise JldError(f"{path}: not a usable lens: {error}") from error
        return lens

    def _check(self) -> None:
        width, rank = self.basis.shape
        if not rank or self.sensitivity.shape != (width, width) or self.eigenvalues.shape != (width,):
            raise ValueError("its tensors' shapes disagree")
        for key, (low, high) in _LIMITS.items():
            if not low <= getattr(self.origin, key) <= high:
                raise ValueError(f"its {key} is outside {low} to {high}")
        with np.errstate(all="ignore"):
            # Not through BLAS, whose threads would go on spinning beside torch's.
            orthonormal = np.allclose(np.einsum("ij,ik->jk", self.basis, self.basis), np.eye(rank), atol=1e-4)
        if not (orthonormal and np.isfinite(self.sensitivity).all() and np.isfinite(self.eigenvalues).all()):
            raise ValueError("its values are damaged")
