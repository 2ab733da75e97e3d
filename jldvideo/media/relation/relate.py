"""Settling how two sources are compared: colour, fields, crop and display size, each with a note."""

from dataclasses import dataclass, replace

from jldvideo.errors import JldError
from jldvideo.media.picture.source import Source
from jldvideo.media.picture.view import View
from jldvideo.media.relation.fields import common_scan
from jldvideo.media.relation.place import common_picture
from jldvideo.media.relation.siting import common_siting
from jldvideo.options import Matching, check_size, parse_display

_SIDES = ("reference", "encode")
_TRANSFERS = {"sdr": "SDR", "pq": "HDR (PQ)", "hlg": "HDR (HLG)"}


@dataclass(frozen=True)
class Match:
    reference: View
    distorted: View
    size: tuple[int, int]  # At which both are shown.
    notes: tuple[str, ...]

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
    views = _common_color(View.of(reference), distorted)
    views = common_picture(*common_scan(*views))
    views = views[0], common_siting(*views)
    size = display_size(views[0], matching.display)
    notes = [note for side, view in zip(_SIDES, views, strict=True) for note in _notes(side, view, size)]
    notes += _color_notes(*views)
    return Match(*views, size, tuple(notes))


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


def _common_color(reference: View, source: Source) -> tuple[View, View]:
    own, known = View.of(source), reference.color
    if known.model != source.info.color.model:
        known = replace(known, range=own.color.range)  # RGB and grey say nothing about the range of YUV.
    distorted = replace(own, color=source.info.color.over(known))
    theirs, ours = reference.color, distorted.color
    if theirs.transfer != ours.transfer:
        raise JldError(
            f"{source.name}: is {_TRANSFERS[str(ours.transfer)]} and {reference.source.name} is "
            f"{_TRANSFERS[str(theirs.transfer)]}, which cannot be compared. If a tag is wrong, "
            "give transfer=sdr, pq or hlg with --dist-as or --ref-as"
        )
    if theirs.gamut != ours.gamut:
        raise JldError(
            f"{source.name}: has {ours.gamut} primaries and {reference.source.name} has {theirs.gamut}, which cannot "
            "be compared. If a tag is wrong, give gamut=standard, p3 or bt2020 with --dist-as or --ref-as"
        )
    return reference, distorted


def _notes(side: str, view: View, size: tuple[int, int]) -> list[str]:
    info, notes = view.source.info, []
    if given := view.source.overrides.given():
        notes.append(f"The {side} was read as {', '.join(f'{key}={value}' for key, value in given.items())}.")
    if info.upright:
        notes.append(f"The {side} was turned or mirrored upright.")
    if view.deinterlace:
        notes.append(f"The {side} was deinterlaced with bwdif to {view.rate:.4g} frames a second.")
    if view.crop:
        notes.append("Bars or padding were cropped from the {}, leaving {}x{}.".format(side, *view.size))
    if view.size != size:
        notes.append("The {} was scaled (bicubic) from {}x{} to {}x{}.".format(side, *view.size, *size))
    if info.has_alpha:
        notes.append(f"The {side}'s transparency was ignored.")
    return notes


def _color_notes(reference: View, distorted: View) -> list[str]:
    notes, readings = [], []
    for side, view in zip(_SIDES, (reference, distorted), strict=True):
        if view.color.model == "yuv":
            readings.append(f"{view.color.matrix}, {view.color.range} range")
            if not view.source.info.color.matrix:
                notes.append(f"The {side} has no matrix tag and was read as {readings[-1]}.")
    if len(set(readings)) > 1:
        notes.append(
            f"Each file was read by its own tags: the reference as {readings[0]}; the encode as {readings[1]}."
        )
    if reference.color.transfer != "sdr":
        notes.append("HDR is scored on its coded R'G'B' values, on a scale of its own that no ratings have checked.")
    return notes
