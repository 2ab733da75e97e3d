"""Whether a pairing may be scored, and what users should be told about it."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from jldvideo.errors import JldError
from jldvideo.media.pairing.align import UNMATCHED, Pairing, align, by_index
from jldvideo.media.pairing.matching import CHUNK, SEARCH_S, TimeMap, costs
from jldvideo.media.pairing.pairs import Paired
from jldvideo.media.pairing.stretches import MARGIN, TO_THE_END, NeedsWholePass, Stretch
from jldvideo.media.pairing.track import Track
from jldvideo.media.picture.source import Source
from jldvideo.media.relation.relate import Match
from jldvideo.options import Matching
from jldvideo.results import Alignment

_UNMATCHED_S, _UNMATCHED_SHARE = 0.5, 0.01
_SAME_LAYOUT = 0.6  # Correlations of signatures, and of their changes over time.
_SAME_SIDES = 0.7
_SAME_MOTION = 0.3
_MOVING = 0.01
_LISTED = 8
_CLEARLY, _STIRRING, _UNRELATED = np.log(2), 1e-3, np.log(0.3)


def check_pairing(match: Match, paired: Paired, matching: Matching) -> tuple[Pairing, Alignment, list[str]]:
    """The true pairing of what was read, its slips, and notes on it. Raises where there is none to score."""
    tracks = paired.reference, paired.distorted
    if matching.align == "none":
        pairing, notes = by_index(*tracks), ["Frames were paired by index, unchecked, as --align none asks."]
    else:
        pairing = align(*tracks, match.trust_times)
        notes = _check_content(match.names, *tracks, pairing)
    alignment, slips = _check_lengths(match.names, *tracks, pairing, matching.overlap)
    for side, track in zip(("reference", "encode"), tracks, strict=True):
        if len(track.sizes) > 1:
            notes.append(f"The {side} changes size in mid-stream; each frame was scaled to the display.")
    return pairing, alignment, slips + notes


def check_stretches(match: Match, paired: Paired, stretches: Sequence[Stretch], matching: Matching) -> None:
    """Stretches stand for their title only where they are plainly in step. A whole pass finds what else there is."""
    first, stop = stretches[0]
    if stretches[1:]:
        if matching.align != "none":
            _check_timestamps(paired.reference, paired.distorted, stop - first)
        return
    count = len(paired.reference)
    if count and len(paired.distorted) == count and stop in (first + count, TO_THE_END):
        with suppress(JldError):
            pairing, _, notes = check_pairing(match, paired, Matching())
            if not notes and np.array_equal(pairing.reference_of + first, paired.met):
                return
    raise NeedsWholePass(f"the frames from {first} on are not in step")


def _check_timestamps(reference: Track, distorted: Track, length: int) -> None:
    """Check that the pictures of each stretch of `length` frames agree with its timestamps."""
    time_map = TimeMap.by_time(reference, distorted)
    stretch_of = np.rint(time_map.distorted / distorted.frame_s) // length
    for frames in np.split(np.arange(len(distorted)), np.flatnonzero(np.diff(stretch_of)) + 1):
        shown = time_map.shown(frames, 0)
        found = costs(reference, distorted, frames, shown[:, None] + np.arange(-MARGIN, MARGIN + 1)).mean(0)
        ours, theirs = distorted.signatures(frames), reference.signatures(shown)
        motion = theirs.var(0).mean()
        strays = motion > _STIRRING and (ours - theirs).var(0).mean() > motion
        if strays or found[MARGIN] > min(found.min() + _CLEARLY, _UNRELATED):
            raise NeedsWholePass(f"the pictures at {time_map.distorted[frames[0]]:.2f} s do not confirm the timestamps")


def _foreign_frames(reference: Track, distorted: Track, pairing: Pairing) -> tuple[np.ndarray, int]:
    """The encoded frames that show something else than their pair, and how many pairs show anything at all."""
    matched, foreign, telling = pairing.matched, [], 0
    for frames in np.array_split(matched, -(-len(matched) // CHUNK)):
        ours, theirs = distorted.signatures(frames), reference.signatures(pairing.reference_of[frames])
        layout, contrasts = _correlation(ours, theirs)
        motion, movements = _correlation(ours - ours.mean(0), theirs - theirs.mean(0))
        shows = contrasts.max(0) > 0.7
        # A fixed camera makes any two moments alike, so what moves must agree too.
        unlike = (motion < _SAME_MOTION) & ((layout < _SAME_LAYOUT) | (movements.min(0) > _MOVING))
        # A bright logo can outweigh a dim picture, but leaves most of it on the same side of its median.
        doubted = np.flatnonzero(unlike & (movements.min(0) <= _MOVING))
        sides = (np.sign(each[doubted] - np.median(each[doubted], 1, keepdims=True)) for each in (ours, theirs))
        unlike[doubted] = _correlation(*sides)[0] < _SAME_SIDES
        foreign.append(frames[shows & unlike])
        telling += int(shows.sum())
    return np.concatenate(foreign), telling


def _correlation(ours: np.ndarray, theirs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    powers = np.stack([np.einsum("ij,ij->i", each, each) for each in (ours, theirs)]) / ours.shape[1]
    return np.einsum("ij,ij->i", ours, theirs) / ours.shape[1] / np.sqrt(powers.prod(0) + 1e-12), powers


def _check_content(names: tuple[str, str], reference: Track, distorted: Track, pairing: Pairing) -> list[str]:
    foreign, telling = _foreign_frames(reference, distorted, pairing) if len(pairing.matched) else (np.zeros(1), 0)
    if len(foreign) > telling / 2:
        raise JldError(
            f"{names[1]}: does not show the same content as {names[0]}, or starts more than 5 s apart from it. "
            "Check the files; --align none pairs them by index regardless"
        )
    if len(foreign) * distorted.frame_s < _UNMATCHED_S:
        return []
    first_s = distorted.times[foreign[0]]
    return [
        f"{len(foreign)} frames, from {first_s:.2f} s on, are frozen or show other pictures. That counts as damage."
    ]


def check_indexes(reference: Source, distorted: Source) -> None:
    """Refuse at once what `check_pairing` would refuse after reading both files."""
    ours, theirs = distorted.info, reference.info
    if not (ours.indexed_frames and theirs.indexed_frames and ours.duration_s and theirs.duration_s):
        return
    # Either may differ alone, after a change of rate.
    (short_s, fewer), (long_s, more) = sorted(
        (info.duration_s or 0, info.indexed_frames or 0) for info in (ours, theirs)
    )
    if long_s > 1.1 * short_s + 2 * SEARCH_S and more > 1.1 * fewer:
        raise JldError(
            f"{distorted.name}: has {ours.indexed_frames} frames ({ours.duration_s:.2f} s) and {reference.name} has "
            f"{theirs.indexed_frames} ({theirs.duration_s:.2f} s). Use --overlap to score the common part"
        )


def _check_lengths(
    names: tuple[str, str], reference: Track, distorted: Track, pairing: Pairing, overlap: bool
) -> tuple[Alignment, list[str]]:
    shown = pairing.reference_of[pairing.matched]
    skipped = np.setdiff1d(np.arange(shown[0], shown[-1]), np.concatenate([shown, pairing.dropped]))
    times = reference.times
    # At a lower rate, each encoded frame stands for several of the reference's.
    covers_s = max(distorted.frame_s - reference.frame_s, 0) if pairing.by_time else 0
    ends_s = max(times[shown[0]] - times[0] - covers_s, 0) + max(times[-1] - times[shown[-1]] - covers_s, 0)
    lost_s = ends_s + len(pairing.dropped) * reference.frame_s + _holes_s(reference, shown, pairing, covers_s)
    extra = int((pairing.reference_of == UNMATCHED).sum())
    sides = ((lost_s, reference), (extra * distorted.frame_s, distorted))
    too_much = any(s > max(_UNMATCHED_S, _UNMATCHED_SHARE * track.duration_s) + 1e-3 for s, track in sides)

    dropped, notes = list(pairing.dropped), []
    if covers_s < 0.005 * reference.frame_s and len(skipped) <= max(2, _UNMATCHED_SHARE * len(reference)):
        dropped = sorted([*dropped, *skipped.tolist()])  # A few gaps in the timestamps are drops, not a rate.
    elif len(skipped):
        notes.append(
            f"The encode has a lower or variable frame rate ({len(distorted)} frames for {len(reference)}). Each of "
            "its frames was matched to the frame it was made from, and the motion that is lost counts against it."
        )
    if repeats := int((np.diff(shown) == 0).sum()):
        notes.append(f"The encode's frame rate repeats {repeats} frames; each met the frame it was made from.")
    if not pairing.by_time and not np.isclose(reference.frame_s, distorted.frame_s, 2e-4):
        notes.append("Frames were paired in order, not by the two files' different frame rates.")
    elif not (pairing.by_time or pairing.dropped or pairing.inserted):
        stray_s = float(np.ptp(distorted.times[pairing.matched] - times[shown]))
        if stray_s > max(_UNMATCHED_S, 2e-4 * reference.duration_s):
            notes.append(
                f"The encode's timestamps stray {stray_s:.2f} s from the reference's. Frames were paired in order, "
                "and each is weighted by how long the encode shows it."
            )
    alignment = Alignment(pairing.offset, dropped, list(pairing.inserted))
    slips = _slips(alignment)
    if too_much and not overlap:
        raise JldError(
            f"{names[1]}: has {len(distorted)} frames ({distorted.duration_s:.2f} s) and {names[0]} has "
            f"{len(reference)} ({reference.duration_s:.2f} s); {max(s for s, _ in sides):.2f} s have no match. "
            f"{' '.join([*slips, 'Use --overlap to score the common part'])}"
        )
    tails = {"reference": len(reference) - 1 - shown[-1], "encode": len(distorted) - 1 - pairing.matched[-1]}
    if tails["reference"] * reference.frame_s <= covers_s + 1e-3:
        del tails["reference"]
    ends = [
        f"The last {count} frames of the {side} have no match and are not scored."
        for side, count in tails.items()
        if count
    ]
    return alignment, slips + ends + notes


def _holes_s(reference: Track, shown: np.ndarray, pairing: Pairing, covers_s: float) -> float:
    """Long gaps in the encode's timestamps while the reference moves on: lost picture, not a variable rate."""
    times, total_s = reference.times, 0.0
    gaps_s = times[shown[1:]] - times[np.minimum(shown[:-1] + 1, shown[1:])] - covers_s
    for at in np.flatnonzero(gaps_s > _UNMATCHED_S):
        held, last = reference.signatures(np.array([shown[at], shown[at + 1] - 1]))
        if shown[at + 1] - 1 not in pairing.dropped and np.square(held - last).mean() > _MOVING:
            total_s += gaps_s[at]
    return total_s


def _slips(alignment: Alignment) -> list[str]:
    notes = []
    if alignment.offset > 0:
        notes.append(f"The encode starts at frame {alignment.offset} of the reference.")
    elif alignment.offset < 0:
        notes.append(f"The encode has {-alignment.offset} extra frames before the reference starts.")
    for words, frames in (("lacks reference", alignment.dropped), ("has inserted", alignment.inserted)):
        if frames:
            listed = ", ".join(map(str, frames[:_LISTED])) + (f" ({len(frames)} in all)" if frames[_LISTED:] else "")
            notes.append(f"The encode {words} frame{'s' if frames[1:] else ''} {listed}, which cannot be scored.")
    return notes
