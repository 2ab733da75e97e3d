"""Which matrix and range the samples of two files were coded with, among the few that exist.

The pictures decide a tag that is missing. A tag that is present stands, as in players, and so does any tint that no
other reading explains.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from jldvideo.errors import JldError
from jldvideo.media.picture.color import RED_AND_BLUE, Color, levels, to_rgb
from jldvideo.media.picture.source import Source
from jldvideo.media.picture.thumbnail import Shrinker
from jldvideo.media.picture.view import Picture, View
from jldvideo.media.relation.place.register import shrunk
from jldvideo.media.relation.witnesses import Views, Witness, seen_by

Colors = tuple[Color, Color]
_TRANSFERS = {"sdr": "SDR", "pq": "HDR (PQ)", "hlg": "HDR (HLG)"}
_CHOICES = {"matrix": ("bt709", "bt601", "bt2020"), "range": ("limited", "full")}
_FLAGS = ("--ref-as", "--dist-as")
_CELLS = 32
# From RGB in 0..1 to BT.709 luma and chroma, in 8-bit code values.
_TO_CODES = np.linalg.inv(to_rgb(Color("yuv", 8, "bt709", "limited")))
_BIAS = np.array([1.2, 0.6, 0.6])  # Code values by which FFmpeg's conversions darken or tint a picture.
_FAINT = 0.25  # A power, in code values, that a codec may drop altogether.
_TINT = 2.0


def by_tags(reference: Source, distorted: Source) -> Views:
    """A tag that one file lacks is taken from the other, since most encodes keep the samples' coding."""
    first, second = View.of(reference), View.of(distorted)
    ref, dist = first.color, distorted.info.color
    if not reference.info.color.matrix:
        ref = replace(ref, matrix=dist.matrix if dist.matrix in RED_AND_BLUE else ref.matrix)
    # RGB and grey say nothing about the range of YUV.
    dist = dist.over(ref if ref.model == dist.model else replace(ref, range=second.color.range))
    if ref.transfer != dist.transfer:
        raise JldError(
            f"{distorted.name}: is {_TRANSFERS[str(dist.transfer)]} and {reference.name} is "
            f"{_TRANSFERS[str(ref.transfer)]}, which cannot be compared. If a tag is wrong, "
            "give transfer=sdr, pq or hlg with --dist-as or --ref-as"
        )
    if ref.gamut != dist.gamut:
        raise JldError(
            f"{distorted.name}: has {dist.gamut} primaries and {reference.name} has {ref.gamut}, which cannot "
            "be compared. If a tag is wrong, give gamut=standard, p3 or bt2020 with --dist-as or --ref-as"
        )
    return _colored((first, second), (ref, dist))


def _colored(views: Views, colors: Colors) -> Views:
    ref, dist = colors
    # RGB has no matrix of its own; with the other file's, their thumbnails agree.
    if ref.model != "yuv" and dist.model == "yuv":
        ref = replace(ref, matrix=dist.matrix)
    elif dist.model != "yuv":
        dist = replace(dist, matrix=ref.matrix)
    return replace(views[0], color=ref), replace(views[1], color=dist)


def is_a_guess(views: Views) -> bool:
    """Whether the files give cause to think that a missing tag is not simply the other file's."""
    ref, dist = (View.of(view.source).color for view in views)
    differ = any(getattr(ref, key) != getattr(dist, key) for key in ("model", *_CHOICES))
    return differ and any(_keys(view, missing=True) for view in views)


def common_coding(views: Views, witnesses: Sequence[Witness]) -> tuple[Views, list[str]]:
    """The views with the readings that the witnesses bear out, and a note on any cast that is left."""
    colors = views[0].color, views[1].color
    # A stream's tags may change on the way; only frames that are read as its first can speak for that reading.
    pairs = [pair for pair in seen_by(views, witnesses) if tuple(picture.color for picture in pair) == colors]
    if not pairs:
        return views, []
    cells = _Cells(pairs, shrunk(min(view.size for view in views), _CELLS))
    colors = cells.best(colors, _readings(views, colors, missing=True))
    better = cells.best(colors, _readings(views, colors, missing=False))
    if better == colors:
        return _colored(views, colors), cells.tint(colors)
    overrides = [
        f"{flag} {','.join(changes)}"
        for flag, old, new in zip(_FLAGS, colors, better, strict=True)
        if (changes := [f"{key}={getattr(new, key)}" for key in _CHOICES if getattr(new, key) != getattr(old, key)])
    ]
    note = (
        f"A tag seems false: the pictures fit better with {' '.join(overrides)}. They were scored as players show them."
    )
    return _colored(views, colors), [note]


def _keys(view: View, missing: bool) -> list[str]:
    keys = {"yuv": ["matrix", "range"], "gray": ["range"], "rgb": []}[view.color.model]
    return [key for key in keys if not (missing and getattr(view.source.info.color, key))]


def _readings(views: Views, colors: Colors, missing: bool) -> Iterator[Colors]:
    """Every other reading, or only those that fill `missing` tags otherwise; the likeliest first."""
    sides = []
    for view, color in zip(views, colors, strict=True):
        keys = _keys(view, missing)
        values = product(*({getattr(color, key): 0, **dict.fromkeys(_CHOICES[key])} for key in keys))
        sides.append([replace(color, **dict(zip(keys, each, strict=True))) for each in values])

    def strangeness(pair: Colors) -> float:
        changes = [
            sum(getattr(a, key) != getattr(b, key) for key in _CHOICES) for a, b in zip(pair, colors, strict=True)
        ]
        return (
            1.1 * changes[0]
            + changes[1]
            + 2 * sum(a.matrix == "bt2020" != b.matrix for a, b in zip(pair, colors, strict=True))
        )

    for pair in sorted(product(sides[0], sides[1]), key=strangeness)[1:]:
        # The pictures tell only how the two codings differ. Changing both to one kind would merely rescale the error.
        if not any(
            getattr(pair[0], key) == getattr(pair[1], key) not in (getattr(colors[0], key), getattr(colors[1], key))
            for key in _CHOICES
        ):
            yield pair


class _Cells:
    """The mean samples of large cells, which coding noise hardly moves."""

    def __init__(self, pairs: Sequence[Witness], size: tuple[int, int]) -> None:
        self._sides = [np.stack(list(map(_Sampler(size), side))) for side in zip(*pairs, strict=True)]

    def _codes(self, side: int, color: Color) -> np.ndarray:
        return (self._sides[side] - levels(color)[0]) @ (_TO_CODES @ to_rgb(color)).T

    def _error(self, colors: Colors) -> np.ndarray:
        return self._codes(1, colors[1]) - self._codes(0, colors[0])

    def _cast(self, colors: Colors) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each cell's weight, the part of its error that follows from its colour, and the noise that is left."""
        error = self._error(colors).reshape(-1, 3).astype(float)
        both = (self._codes(0, colors[0]) + self._codes(1, colors[1])).reshape(-1, 3) / 2
        terms = np.c_[both - both.mean(0), np.ones(len(both))]
        cast = np.median(error, 0)
        for _ in range(3):  # A logo, or a patch of damage, loses its say.
            left = np.square(error - cast).sum(1, keepdims=True)
            weights = 1 / np.square(1 + left / (10 * np.median(left) + 1))
            weighted: np.ndarray = (terms * weights).T
            normal: np.ndarray = weighted @ terms + 1e-3 * np.eye(4)
            cast = terms @ np.linalg.solve(normal, weighted @ error)
        weights /= weights.sum()
        return weights, cast, (weights * np.square(error - cast)).sum(0)

    def best(self, standing: Colors, others: Iterator[Colors]) -> Colors:
        """Another reading must explain nearly all of the cast, and that must stand out of the noise."""
        weights, cast, noise = self._cast(standing)
        error = self._error(standing).reshape(-1, 3)

        own = self._codes(0, standing[0]).reshape(-1, 3)
        own = own - (weights * own).sum(0)
        own /= np.sqrt((weights * own * own).sum(0) + 1e-9)

        def size(values: np.ndarray) -> float:
            """Against the noise; less a converter's bias, and the contrast and saturation that a codec loses."""
            offset, gain = (weights * values).sum(0), (weights * values * own).sum(0)
            values = values - offset.clip(-_BIAS, _BIAS) - gain.clip(-np.sqrt(noise + _FAINT), 0) * own
            return float(((weights * np.square(values)).sum(0) / (noise + _FAINT / 3)).sum())

        if (before := size(cast)) < 0.25:
            return standing
        best, least = standing, min(0.35 * before, 1.5 + 0.004 * before)
        for colors in others:
            if (after := size(cast + self._error(colors).reshape(-1, 3) - error)) < least:
                best, least = colors, 0.6 * after - 0.05
        return best

    def tint(self, colors: Colors) -> list[str]:
        weights, cast, noise = self._cast(colors)
        sizes = np.sqrt((weights * np.square(cast)).sum(0))
        strong = sizes > np.maximum(_TINT, 3 * np.sqrt(noise))
        kinds = [kind for kind, found in (("brightness", strong[0]), ("colour", strong[1:].any())) if found]
        note = (
            f"The encode is tinted, in {' and '.join(kinds)}, by about {sizes.max():.0f} in 255, which no other "
            "matrix or range explains. That counts as damage."
        )
        return [note] if kinds else []


class _Sampler:
    def __init__(self, size: tuple[int, int]) -> None:
        self._shrinkers = [Shrinker(size) for _ in range(3)]

    def __call__(self, picture: Picture) -> np.ndarray:
        zero, span = levels(picture.color)
        planes = [shrink.unit(picture, n).ravel() for n, shrink in enumerate(self._shrinkers[: len(picture.planes)])]
        return np.stack(planes, 1) * span + zero
