"""What users are told of how each file was read."""

from jldvideo.media.picture.view import View

_SIDES = ("reference", "encode")


def notes_on(reference: View, distorted: View, size: tuple[int, int]) -> list[str]:
    notes = [
        note for side, view in zip(_SIDES, (reference, distorted), strict=True) for note in _notes(side, view, size)
    ]
    return notes + _color_notes(reference, distorted)


def _notes(side: str, view: View, size: tuple[int, int]) -> list[str]:
    info, notes = view.source.info, []
    if given := view.source.overrides.given():
        notes.append(f"The {side} was read as {', '.join(f'{key}={value}' for key, value in given.items())}.")
    if info.other_streams:
        notes.append(
            f"The {side} has {len(info.other_streams) + 1} video streams, and stream {info.stream} "
            f"({info.width}x{info.height}) was read. To read another, give stream={info.other_streams[0]} "
            f"with --{'ref' if side == 'reference' else 'dist'}-as."
        )
    if info.upright:
        notes.append(f"The {side} was turned or mirrored upright.")
    if view.deinterlace:
        notes.append(f"The {side} was deinterlaced with bwdif to {view.rate:.4g} frames a second.")
    if view.pulldown:
        notes.append(f"The {side}'s 3:2 pulldown was undone by matching fields, to {view.rate:.5g} frames a second.")
    if view.crop:
        left, top, width, height = view.crop
        notes.append(
            f"The {side} was cropped to what both files show: {width}x{height} at ({left}, {top}), "
            f"of {info.width}x{info.height}. The rest is not scored."
        )
    if view.pixel_aspect:
        notes.append(f"The {side} states no pixel aspect, and the pictures fit sar={view.pixel_aspect}.")
    if view.size != size:
        notes.append("The {} was scaled (bicubic) from {}x{} to {}x{}.".format(side, *view.size, *size))
    if info.has_alpha:
        notes.append(f"The {side}'s transparency was ignored.")
    return notes


def _color_notes(reference: View, distorted: View) -> list[str]:
    notes, readings, views = [], [], (reference, distorted)
    for side, view in zip(_SIDES, views, strict=True):
        if view.color.model == "yuv":
            readings.append(f"{view.color.matrix}, {view.color.range} range")
            tags = view.source.info.color
            # Few files state that their range is limited, which is worth a note only beside one that is not.
            plain = tags.range or all(each.color.range == "limited" or each.color.model != "yuv" for each in views)
            lacking = [*([] if tags.matrix else ["matrix"]), *([] if plain else ["range"])]
            if lacking:
                notes.append(f"The {side} has no {' or '.join(lacking)} tag and was read as {readings[-1]}.")
    if len(set(readings)) > 1:
        notes.append(f"The files are coded differently: the reference as {readings[0]}; the encode as {readings[1]}.")
    if reference.color.transfer != "sdr":
        notes.append("HDR is scored on its coded R'G'B' values, on a scale of its own that no ratings have checked.")
    return notes
