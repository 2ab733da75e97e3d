"""Settling how two sources are compared: colour, fields, common area and display size.

Tags and shapes propose a match, with a first look at the pictures where those leave doubt. `review` checks it.
"""

from dataclasses import dataclass, replace

from jldvideo.media.picture.source import Source
from jldvideo.media.picture.view import View
from jldvideo.media.relation.bars import Bars
from jldvideo.media.relation.coding import by_tags, common_coding, is_a_guess
from jldvideo.media.relation.fields import common_scan
from jldvideo.media.relation.notes import notes_on
from jldvideo.media.relation.place import area, shape
from jldvideo.media.relation.place.opening import opening_witnesses
from jldvideo.media.relation.place.register import Overlay
from jldvideo.media.relation.siting import common_siting
from jldvideo.media.relation.witnesses import Views, Witness, is_blank, seen_by
from jldvideo.options import Matching, check_size, parse_display

_APART_S = 3  # Files whose lengths differ by more may have no frames in common near their starts.


@dataclass(frozen=True)
class Match:
    reference: View
    distorted: View
    size: tuple[int, int]  # At which both are shown.
    notes: tuple[str, ...]
    revisions: int = 0  # How often the pictures have overturned an earlier match.
    guessed: bool = False  # Nothing explains the shapes so far, so paired frames must prove the match.
    confirmed: bool = False
    bars: Bars | None = None  # Where a pass has found others than a few frames suggest.

    @property
    def views(self) -> Views:
        return self.reference, self.distorted

    @property
    def names(self) -> tuple[str, str]:
        return self.reference.source.name, self.distorted.source.name

    @property
    def still(self) -> bool:
        return self.reference.source.info.still and self.distorted.source.info.still

    @property
    def rereadable(self) -> bool:
        return self.reference.source.rereadable and self.distorted.source.rereadable

    @property
    def trust_times(self) -> bool:
        return self.reference.source.info.timed and self.distorted.source.info.timed


def relate(reference: Source, distorted: Source, matching: Matching = Matching()) -> Match:
    views = common_scan(*by_tags(reference, distorted))
    first = views[0].first_picture(), views[1].first_picture()
    witnesses = [] if any(map(is_blank, first)) else [first]
    checked = matching.align != "none"
    if shape.same_shape(views):
        # Bars on all four sides, or a zoom, leave the shape as it was.
        doubt = checked and witnesses and area.in_doubt(views, witnesses)
        look = doubt and area.common_area(views, witnesses).views != views
    else:
        look = doubt = not witnesses or area.in_doubt(views, witnesses)
    if look:
        witnesses, frames = opening_witnesses(views)
        if witnesses:
            views = area.common_area(views, witnesses).views
        elif not shape.is_rounding(views):
            return _guess(views, frames, first, matching)
    if checked and witnesses and (look or not doubt) and is_a_guess(views):
        views = common_coding(views, witnesses)[0]
    return match_of(views, first, matching)


def _guess(views: Views, frames: Overlay | None, first: Witness, matching: Matching) -> Match:
    """For files of different shapes, whose openings are too unlike to show why."""
    bare = area.inside_bars(views, frames) if frames else views
    if shape.stretch(bare) < 0.02 or views[0].size == views[1].size:
        return match_of(bare, first, matching)
    lengths_s = [view.source.info.duration_s for view in views]
    apart = not (frames and lengths_s[0] and lengths_s[1]) or abs((lengths_s[0] or 0) - (lengths_s[1] or 0)) > _APART_S
    if not apart or matching.align == "none":
        raise shape.different_shapes(views)
    guess = area.centre_cut(views) if views[1].source.info.states_aspect else views
    return replace(match_of(guess, first, matching), guessed=True)


def match_of(views: Views, witness: Witness, matching: Matching) -> Match:
    reference, distorted = views = shape.with_aspect(views)
    distorted = replace(distorted, chroma_shift=common_siting(*seen_by(views, [witness])[0]))
    size = display_size(reference, matching.display)
    return Match(reference, distorted, size, tuple(notes_on(reference, distorted, size)))


def display_size(view: View, display: str | None) -> tuple[int, int]:
    """The picture's own size, or the largest that fits the display, turned as the picture is."""
    width, height = view.shown_size
    scale = 1.0
    if display:
        screen = sorted(parse_display(display), reverse=width >= height)
        scale = min(screen[0] / width, screen[1] / height)
    size = round(width * scale), round(height * scale)
    check_size(view.source.name, *size)
    return size
