"""The one cache of scores. A score is reused only while the content of both inputs and the settings are the same."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from jldvideo.errors import JldError, MachineError, SetupError
from jldvideo.lenses.lens import Lens
from jldvideo.lenses.variants import SCALE_VERSION
from jldvideo.options import Options
from jldvideo.pipelines.fingerprint import Fingerprint, fingerprint
from jldvideo.progress import OnProgress, ignore
from jldvideo.store import Store, key_of
from jldvideo.urls import is_url, redacted

Record = dict[str, Any]  # A result's `to_dict()`, or any other JSON that a caller makes of a result.
_NO_BEARING = ("lens", "weights", "device", "threads", "nvdec")


def settings_key(options: Options, lens: Lens, *more: object) -> str:
    """`more` is whatever else the record depends on, such as a percentile or the excerpts that were scored."""
    # Defaults are left out, so that a new option does not orphan what is stored.
    defaults = Options().keywords()
    chosen = {
        key: value for key, value in options.keywords().items() if key not in _NO_BEARING and value != defaults[key]
    }
    return key_of(SCALE_VERSION, lens.sha256, chosen, *more)


class ScoreCache:
    """Errors are never stored and no score is removed, so those of other content, options and scales stay."""

    def __init__(self, store: Store, on_progress: OnProgress = ignore) -> None:
        self._store, self._on_progress = store, on_progress

    def scores(
        self,
        reference: str,
        encodes: Sequence[str],
        settings: str,
        score: Callable[[list[str]], Sequence[Record | JldError]],
        *,
        skim: bool = False,
    ) -> list[Record | JldError]:
        """A record or an error for each encode. `score` is called once, with those that are not stored, if any."""
        before = {name: self._attempt(name, skim) for name in (reference, *encodes)}
        if isinstance(source := before[reference], JldError):
            return [source] * len(encodes)
        found = {
            name: each if isinstance(each := before[name], JldError) else self.get(source, each, settings)
            for name in encodes
        }
        if wanted := [name for name, record in found.items() if record is None]:
            try:
                found |= zip(wanted, score(wanted), strict=True)
            except SetupError, MachineError:
                raise
            except JldError as error:
                found |= dict.fromkeys(wanted, error)
            changed = {name for name in (reference, *wanted) if not _same(before[name], self._attempt(name, skim))}
            for name in wanted:
                if isinstance(record := found[name], dict) and isinstance(encode := before[name], Fingerprint):
                    if culprits := changed & {reference, name}:
                        found[name] = JldError(f"{min(culprits)}: changed while it was being scored")
                    else:
                        self.put(source, {encode: record}, settings)
        return [found[name] or {} for name in encodes]

    def fingerprint(self, name: str, *, skim: bool = False) -> Fingerprint:
        """Reads the input whole only if it is new to this cache, or may have changed."""
        found = fingerprint(name, self.known(name), skim=skim, on_progress=self._on_progress)
        self.remember([found])
        return found

    def _attempt(self, name: str, skim: bool) -> Fingerprint | JldError:
        try:
            return self.fingerprint(name, skim=skim)
        except JldError as error:
            return error

    def known(self, name: str) -> Fingerprint | None:
        """The input's last fingerprint, which may no longer hold."""
        record = self._store.get(_name_key(name))
        return Fingerprint(**record) if record else None

    def remember(self, fingerprints: Iterable[Fingerprint]) -> None:
        # One that is only a status spares no reading.
        new = [each for each in fingerprints if each.status != each.digest and each != self.known(each.name)]
        if records := {_name_key(each.name): asdict(each) for each in new}:
            self._store.put(records)

    def get(self, reference: Fingerprint, encode: Fingerprint, settings: str) -> Record | None:
        """With the names that the inputs have now."""
        record: Record | None = self._store.get(_score_key(reference, encode, settings))
        for role, name in (("reference", reference.name), ("distorted", encode.name)):
            if record and role in record:
                record |= {role: name, "notes": [note.replace(record[role], name) for note in record["notes"]]}
        return record

    def put(self, reference: Fingerprint, records: dict[Fingerprint, Record], settings: str) -> None:
        self._store.put({_score_key(reference, encode, settings): record for encode, record in records.items()})


def _same(before: Fingerprint | JldError, after: Fingerprint | JldError) -> bool:
    return isinstance(before, Fingerprint) and isinstance(after, Fingerprint) and before.digest == after.digest


def _name_key(name: str) -> str:
    return key_of("fingerprint", redacted(name) if is_url(name) else os.path.normpath(Path(name).absolute()))


def _score_key(reference: Fingerprint, encode: Fingerprint, settings: str) -> str:
    # The suffix decides whether the same bytes are read as raw video.
    return key_of("content", [(each.digest, Path(each.name).suffix.lower()) for each in (reference, encode)], settings)
