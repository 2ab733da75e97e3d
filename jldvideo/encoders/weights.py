"""Finding a checkpoint, on the Hugging Face hub or in a folder."""

import hashlib
import json
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
lazy from huggingface_hub import constants, errors, hf_hub_download

from jldvideo.errors import SetupError

# Short names. A pinned revision keeps a shipped lens and its weights together.
ALIASES = {"dinov2": "facebook/dinov2-small", "videomae": "MCG-NJU/videomae-base"}
REVISIONS = {"facebook/dinov2-small": "ed25f3a31f01632728cabb09d1542f84ab7b0056"}
_TENSORS = "model.safetensors"
_WRAPPERS = ("dinov2.", "dinov2_with_registers.", "vit.", "videomae.", "vision_model.")


class Checkpoint:
    """A model's settings and tensors. Tensors are fetched and read on demand: scoring needs the first blocks only."""

    def __init__(self, name: str, revision: str | None = None) -> None:
        self.name = ALIASES.get(name, name)
        self.revision: str | None = None
        if Path(self.name).is_dir():
            self.folder = Path(self.name).resolve()
            self.name = str(self.folder)
        else:
            self.folder = _download(self.name, "config.json", revision or REVISIONS.get(self.name)).parent
            self.revision = self.folder.name  # The commit, so both files come from one revision.
        try:
            config = json.loads((self.folder / "config.json").read_bytes())
        except (OSError, ValueError) as error:
            raise self._unreadable(error) from error
        self.model_type: str = config.get("model_type", config.get("architecture", "unknown"))  # The latter is timm's.
        self.config: dict[str, Any] = config.get("vision_config", config)

    def _unreadable(self, error: Exception) -> SetupError:
        return SetupError(f"{self.folder}: needs a readable config.json and {_TENSORS} ({error})")

    @cached_property
    def path(self) -> Path:
        """Of the tensors."""
        return _download(self.name, _TENSORS, self.revision) if self.revision else self.folder / _TENSORS

    @cached_property
    def _file(self) -> Any:
        try:
            return safe_open(self.path, framework="np")
        except (OSError, SafetensorError) as error:
            raise self._unreadable(error) from error

    @cached_property
    def _keys(self) -> dict[str, str]:
        return {_unwrapped(key): key for key in self._file.keys()}  # noqa: SIM118

    def __contains__(self, key: str) -> bool:
        return key in self._keys

    def __getitem__(self, key: str) -> np.ndarray:
        if key not in self._keys:
            raise SetupError(f"{self.name}: the checkpoint has no tensor {key!r}")
        if self._file.get_slice(self._keys[key]).get_dtype() == "BF16":  # NumPy has no such type.
            return np.asarray(safe_open(self.path, "pt").get_tensor(self._keys[key]).float())
        return np.asarray(self._file.get_tensor(self._keys[key]), np.float32)


def fingerprint(tensors: Iterable[np.ndarray]) -> str:
    digest = hashlib.sha256()
    for tensor in tensors:
        digest.update(np.ascontiguousarray(tensor).data)
    return digest.hexdigest()


def _unwrapped(key: str) -> str:
    return next((key.removeprefix(prefix) for prefix in _WRAPPERS if key.startswith(prefix)), key)


def _download(repository: str, file: str, revision: str | None) -> Path:
    # The hub client takes a fifth of a second and 25 MB to import, only to find what is in its cache.
    cached = Path(
        constants.HF_HUB_CACHE, f"models--{repository.replace('/', '--')}", "snapshots", revision or "main", file
    )
    if cached.is_file():
        return cached
    # A timeout of years, as is set for some mirrors, overflows when the client connects.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, 24 * 3600)
    try:
        return Path(hf_hub_download(repository, file, revision=revision))
    except Exception as error:  # The hub client raises its own errors and its HTTP library's.
        if isinstance(error, errors.EntryNotFoundError) and not isinstance(error, errors.LocalEntryNotFoundError):
            raise SetupError(
                f"{repository}: has no {file} at revision {revision or 'main'}, and pickled weights are never loaded. "
                "A pull request often holds converted ones: name it as in --revision refs/pr/1"
            ) from error
        raise SetupError(
            f"{repository}: not a folder, not in the cache, and not available from the Hugging Face hub "
            f"({type(error).__name__}). Check the name and the connection, or put its config.json and "
            f"{_TENSORS} in a folder and name that with --weights (--encoder when fitting)"
        ) from error
