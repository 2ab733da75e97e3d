"""Checking a match on frames from across the title, once they are paired in time."""

from collections.abc import Sequence
from dataclasses import replace

from jldvideo.errors import JldError
from jldvideo.media.picture.view import View
from jldvideo.media.relation.bars import Bars
from jldvideo.media.relation.coding import common_coding
from jldvideo.media.relation.place import area, shape
from jldvideo.media.relation.place.opening import opening_witnesses
from jldvideo.media.relation.relate import Match, match_of
from jldvideo.media.relation.witnesses import Views, Witness
from jldvideo.options import Matching

_MOST_REVISIONS = 3


class Misrelated(JldError):
    """The files were compared under the wrong crop or colours, and must be read again under `match`."""

    def __init__(self, match: Match) -> None:
        super().__init__(f"{match.names[1]}: needs a second pass ({' '.join(match.notes)})")
        self.match = match


def review(match: Match, witnesses: Sequence[Witness], matching: Matching) -> Match:
    """The match, with notes on what is damage and no relation. Raises `Misrelated` if another fits much better."""
    if matching.align == "none" or match.confirmed:
        return match
    doubt = witnesses and area.in_doubt(match.views, witnesses)
    views, shift, sure = area.common_area(match.views, witnesses) if doubt else area.Finding(match.views)
    if match.guessed and not (witnesses and sure):
        raise shape.different_shapes((View.of(views[0].source), View.of(views[1].source)))
    if not witnesses:
        return match
    area.check_shown(views, witnesses)
    views, cast = common_coding(views, witnesses)
    _revise(match, views, witnesses, matching)
    return replace(match, notes=(*match.notes, *shift, *cast), confirmed=True)


def reconsider(match: Match, witnesses: Sequence[Witness], matching: Matching) -> None:
    """For files whose frames could not be paired: raises `Misrelated` if a wrong place may be the cause."""
    if matching.align == "none" or not witnesses or not area.in_doubt(match.views, witnesses):
        return
    _revise(match, area.common_area(match.views, witnesses).views, witnesses, matching)
    if match.rereadable and shape.same_shape(match.views) and (opening := opening_witnesses(match.views)[0]):
        _revise(match, area.common_area(match.views, opening).views, opening, matching)


def _revise(match: Match, views: Views, witnesses: Sequence[Witness], matching: Matching) -> None:
    if shape.with_aspect(views) == match.views:
        return
    if match.revisions == _MOST_REVISIONS:
        raise JldError(
            f"{match.names[1]}: no one crop, scale and colour coding relates it to {match.names[0]} throughout. "
            "Check the files; --align none compares them as they are"
        )
    _read_again(replace(match_of(views, witnesses[0], matching), revisions=match.revisions + 1))


def revise_bars(match: Match, bars: Bars) -> None:
    """For a pass that saw other bars than it assumed."""
    _read_again(replace(match, bars=bars, revisions=match.revisions + 1))


def _read_again(match: Match) -> None:
    better = Misrelated(match)
    raise better if match.rereadable else JldError(f"{better}, but a pipe was too long to keep. Score it from a file")
