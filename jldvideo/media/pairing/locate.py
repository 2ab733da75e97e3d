"""Finding, in each encode, the frames that show one stretch of the reference.

Both files are read around the stretch and paired as ever. The encode is read as much further as the lengths differ,
since a late start, a pre-roll or a cut moves the stretch by no more; and whole only if that finds nothing.
"""

import math
from collections.abc import Callable
from contextlib import closing
from functools import cache
from typing import NamedTuple

import numpy as np

from jldvideo.errors import JldError, MachineError
from jldvideo.media.pairing.check import check_pairing
from jldvideo.media.pairing.pairs import Paired
from jldvideo.media.pairing.reader import Reader
from jldvideo.media.pairing.track import JITTER_S, Track
from jldvideo.media.picture.source import Source
from jldvideo.media.picture.view import View
from jldvideo.media.read.container.integrity import Damaged
from jldvideo.media.read.stretch.excerpt import Excerpt
from jldvideo.media.read.stretch.listing import Listing, listing_of
from jldvideo.media.relation.relate import relate
from jldvideo.options import Matching, Span

_MARGIN_S = 4
_SAME_LENGTH_S = 0.25


class _Met(NamedTuple):
    """The times of paired frames, in the whole files."""

    reference_s: np.ndarray
    distorted_s: np.ndarray
    woven: bool  # The encode's are film frames, whose fields may lie in two of the file's.


def _between(listing: Listing, start_s: float, stop_s: float) -> range:
    first, stop = listing.times_s.searchsorted([start_s - JITTER_S, stop_s - JITTER_S]).tolist()
    return range(first, stop)


def excerpt_of(reference: Source, span: Span) -> Excerpt:
    """The frames that start within the span."""
    start_s, stop_s = span.bounds_s
    listing = listing_of(reference, stop_s + _MARGIN_S)
    if start_s >= listing.end_s - JITTER_S or listing.end_s + float(1 / reference.info.rate) < stop_s < math.inf:
        asked = f"from {start_s:g} s" + (f" to {stop_s:g} s" if span.duration else "")
        raise JldError(f"{reference.name}: ends at {listing.end_s:.2f} s, so it has no stretch {asked}")
    if not (frames := _between(listing, start_s, stop_s)):
        raise JldError(f"{reference.name}: no frame starts between {start_s:g} and {min(stop_s, listing.end_s):g} s")
    return Excerpt(reference, listing, frames)


class Locator:
    """Reads the reference around its stretch once, for all of its encodes."""

    def __init__(self, stretch: Excerpt, matching: Matching, on_frame: Callable[[int], None]) -> None:
        self._stretch, self._matching, self._on_frame = stretch, matching, on_frame
        self._around = cache(
            lambda *span_s: Excerpt(stretch.whole, stretch.listing, _between(stretch.listing, *span_s))
        )
        self._reference_track = cache(self._track)

    def excerpt_of(self, encode: Source) -> Excerpt:
        stretch, reference = self._stretch, self._stretch.whole.info
        start_s, stop_s = stretch.start_s, stretch.stop_s
        # The encode's seconds in one of the reference's. Without timestamps, frames count.
        pace = 1.0 if reference.timed and encode.info.timed else float(reference.rate / encode.info.rate)
        if self._matching.align == "none":
            listing = listing_of(encode, math.inf)
            return self._cut(encode, listing, range(len(listing.times_s))[stretch.numbers.start : stretch.numbers.stop])
        length_s = (encode.info.duration_s or listing_of(encode, math.inf).end_s) / pace
        longer_s = length_s - (reference.duration_s or stretch.listing.end_s)
        if abs(length_s - (stop_s - start_s)) < min(_SAME_LENGTH_S, abs(longer_s)):
            listing = listing_of(encode, math.inf)
            return Excerpt(encode, listing, range(len(listing.times_s)))

        # Where the lengths are close, both files are read from the same time on, so that their timestamps stand.
        before_s, after_s = (gap_s * (gap_s > _MARGIN_S / 2) + _MARGIN_S for gap_s in (-longer_s, longer_s))
        listing = listing_of(encode, (stop_s + after_s) * pace)
        # Of a long stretch, the ends will do: the pass that scores it checks the rest.
        apart = stop_s - start_s > before_s + after_s
        parts = [(start_s, start_s), (stop_s, stop_s)] if apart else [(start_s, stop_s)]
        found = [
            self._met(part, encode, listing, _between(listing, (part[0] - before_s) * pace, (part[1] + after_s) * pace))
            for part in parts
        ]
        if not all(found):
            listing = listing_of(encode, math.inf)
            found = [self._met((start_s, stop_s), encode, listing, range(len(listing.times_s)))]
        if not (found[0] and found[-1]):
            # The pass that scores may yet find a crop that explains it; or else it names the cause.
            return self._cut(encode, listing, _between(listing, start_s * pace, stop_s * pace))
        return self._between_ends(encode, listing, found[0], found[-1])

    def _between_ends(self, encode: Source, listing: Listing, head: _Met, tail: _Met) -> Excerpt:
        start_s, stop_s = self._stretch.start_s, self._stretch.stop_s
        # After a pulldown, times are those of the film's frames, which lie between the file's.
        slack_s = min(0.25 / float(info.rate) for info in (self._stretch.info, encode.info))
        first = int(head.reference_s.searchsorted(start_s - slack_s))
        last = int(tail.reference_s.searchsorted(stop_s - slack_s)) - 1
        if first == len(head.reference_s) or last < 0:
            return self._cut(encode, listing, range(0))
        ends_s = head.distorted_s[first], tail.distorted_s[last]
        first_frame, last_frame = (listing.times_s.searchsorted(np.add(ends_s, JITTER_S)) - 1).clip(0).tolist()
        if tail.woven:
            last_frame = min(int(listing.times_s.searchsorted(ends_s[1] - JITTER_S)), len(listing.times_s) - 1)
        lead_s = max(float(head.reference_s[first]) - start_s, 0)
        return self._cut(encode, listing, range(first_frame, last_frame + 1), lead_s)

    def _cut(self, encode: Source, listing: Listing, frames: range, lead_s: float = 0) -> Excerpt:
        if not frames:
            raise JldError(
                f"{encode.name}: shows nothing of {self._stretch.name} from {self._stretch.start_s:.2f} to "
                f"{self._stretch.stop_s:.2f} s"
            )
        return Excerpt(encode, listing, frames, lead_s)

    def _met(self, part_s: tuple[float, float], encode: Source, listing: Listing, frames: range) -> _Met | None:
        """None unless these frames of the encode hold all that it has of this part of the reference."""
        around_s = part_s[0] - _MARGIN_S, part_s[1] + _MARGIN_S
        if not (frames and _between(self._stretch.listing, *around_s)):
            return None
        sides = self._around(*around_s), Excerpt(encode, listing, frames)
        try:
            match = relate(*sides, Matching())
            tracks = self._reference_track(match.reference, match.size), self._track(match.distorted, match.size)
            pairing = check_pairing(match, Paired(*tracks, met=np.zeros(0)), Matching(overlap=True))[0]
        except Damaged, MachineError:
            raise
        except JldError:
            return None
        met = _Met(
            tracks[0].times[pairing.reference_of[pairing.matched]] + sides[0].origin_s,
            tracks[1].times[pairing.matched] + sides[1].origin_s,
            bool(match.distorted.pulldown),
        )
        opens = met.reference_s[0] <= part_s[0] or not frames.start
        closes = met.reference_s[-1] + 2 * tracks[1].usual_s >= part_s[1] or frames.stop == len(listing.times_s)
        return met if opens and closes else None

    def _track(self, view: View, size: tuple[int, int]) -> Track:
        with closing(Reader(view.pictures, size, view.rate)) as reader:
            while seen := reader.take():
                self._on_frame(seen.picture.index + 1)
        return reader.track
