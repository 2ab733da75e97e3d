"""Whether a pairing may be scored, and what users should be told about it."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from jldvideo.errors import JldError
from jldvideo.media.pairing.align import UNMATCHED, Pairing, align, by_index
from jldvideo.media.pairing.fit import MOVING, Fit, fit_of
from jldvideo.media.pairing.pairs import Paired
from jldvideo.media.pairing.shifts.rhythm import out_of_rhythm
from jldvideo.media.pairing.stretches import TO_THE_END, NeedsWholePass, Stretch
from jldvideo.media.pairing.timemap import TimeMap
from jldvideo.media.pairing.track import JITTER_S, Track
from jldvideo.media.picture.source import Source
from jldvideo.media.relation.relate import Match
from jldvideo.options import Matching
from jldvideo.results import Alignment

_UNMATCHED_S, _UNMATCHED_SHARE = 0.5, 0.01
_MISPLACED_FRAMES, _MISPLACED_SHARE = 3, 0.002  # Up to these, frames out of order are a glitch.
_SURELY_UNMATCHED_S = 12
_LISTED = 8


def check_pairing(match: Match, paired: Paired, matching: Matching) -> tuple[Pairing, Alignment, list[str]]:
    """The true pairing of what was read, its slips, and notes on it. Raises where there is none to score."""
    tracks, origin_s = (paired.reference, paired.distorted), match.distorted.source.info.origin_s
    if matching.align == "none":
        pairing, notes = by_index(*tracks), ["Frames were paired by index, unchecked, as --align none asks."]
    else:
        pairing, fit = align(*tracks, match.trust_times, match.reference.source.info.duration_s)
        notes = _check_fit(match.names, paired.distorted, fit, origin_s or 0)
    alignment, slips = _check_lengths(match.names, *tracks, pairing, matching.overlap, origin_s is None)
    for side, track in zip(("reference", "encode"), tracks, strict=True):
        if len(track.sizes) > 1:
            notes.append(f"The {side} changes size in mid-stream; each frame was scaled to the display.")
    return pairing, alignment, slips + notes


def check_stretches(match: Match, paired: Paired, stretches: Sequence[Stretch], matching: Matching) -> None:
    """Stretches stand for their title only where they are plainly in step. A whole pass finds what else there is."""
    first, stop = stretches[0]
    if stretches[1:]:
        if matching.align != "none":
            _check_in_step(paired)
        return
    count = len(paired.reference)
    if count and len(paired.distorted) == count and stop in (first + count, TO_THE_END):
        with suppress(JldError):
            pairing, _, notes = check_pairing(match, paired, Matching())
            if not notes and np.array_equal(pairing.reference_of + first, paired.met):
                return
    raise NeedsWholePass(f"the frames from {first} on are not in step")


def _check_in_step(paired: Paired) -> None:
    reference, distorted = paired.reference, paired.distorted
    frames, times = np.arange(len(distorted)), distorted.times
    breaks = np.flatnonzero(np.diff(times) > 1.5 * distorted.frame_s) + 1
    shown = TimeMap.by_time(reference, distorted).shown(frames, 0)
    fit = fit_of(reference, distorted, frames, shown, breaks)
    if (wrong := fit.doubted | fit.misplaced).any():
        raise NeedsWholePass(f"the pictures at {times[wrong][0]:.2f} s do not confirm the timestamps")
    if out_of_rhythm(reference, distorted, shown, breaks):
        raise NeedsWholePass("the motion does not confirm the timestamps")


def _check_fit(names: tuple[str, str], distorted: Track, fit: Fit, origin_s: float) -> list[str]:
    foreign, misplaced = (origin_s + distorted.times[fit.frames[each]] for each in (fit.foreign, fit.misplaced))
    if len(foreign) > fit.telling.sum() / 2:
        raise JldError(
            f"{names[1]}: does not show the same content as {names[0]}. "
            "Check the files; --align none pairs them by index regardless"
        )
    if len(misplaced) > max(_MISPLACED_FRAMES, _MISPLACED_SHARE * len(fit.frames)):
        raise JldError(
            f"{names[1]}: cannot be paired with {names[0]}: {len(misplaced)} frames, from {misplaced[0]:.2f} s on, "
            "show a neighbour of the frame that is due, as when frames are out of order. "
            "--align none pairs them by index regardless"
        )
    notes = []
    if len(misplaced):
        notes.append(
            f"A frame at {misplaced[0]:.2f} s is out of order ({len(misplaced)} in all). That counts as damage."
        )
    if len(foreign) * distorted.frame_s >= _UNMATCHED_S:
        notes.append(
            f"{len(foreign)} frames, from {foreign[0]:.2f} s on, are frozen or show other pictures. "
            "That counts as damage."
        )
    return notes


def check_indexes(reference: Source, distorted: Source) -> None:
    """Refuse at once what `check_pairing` would refuse after reading both files."""
    original, encode = reference.info, distorted.info
    if not (encode.indexed_frames and original.indexed_frames and encode.duration_s and original.duration_s):
        return
    # Either may differ alone, after a change of rate.
    (short_s, fewer), (long_s, more) = sorted(
        (info.duration_s or 0, info.indexed_frames or 0) for info in (encode, original)
    )
    if long_s > 1.1 * short_s + _SURELY_UNMATCHED_S and more > 1.1 * fewer:
        raise JldError(
            f"{distorted.name}: has {encode.indexed_frames} frames ({encode.duration_s:.2f} s) and {reference.name} "
            f"has {original.indexed_frames} ({original.duration_s:.2f} s). Use --overlap to score the common part"
        )


def _check_lengths(
    names: tuple[str, str], reference: Track, distorted: Track, pairing: Pairing, overlap: bool, whole: bool
) -> tuple[Alignment, list[str]]:
    shown = pairing.reference_of[pairing.matched]
    skipped = np.setdiff1d(np.arange(shown[0], shown[-1]), np.concatenate([shown, pairing.dropped]))
    times, usual_s = reference.times, reference.usual_s
    # A frame that is held through a pause is still only one frame to lose.
    busy_s = np.append(0, np.diff(times).clip(max=2 * usual_s).cumsum())
    # At a lower rate, each encoded frame stands for several of the reference's.
    covers_s = max(max(distorted.frame_s, distorted.usual_s) - usual_s, 0) if pairing.by_time else 0
    ends_s = max(busy_s[shown[0]] - covers_s, 0) + max(busy_s[-1] - busy_s[shown[-1]] - covers_s, 0)
    lost_s = ends_s + len(pairing.dropped) * usual_s + _holes_s(reference, busy_s, shown, pairing, covers_s)
    extra = int((pairing.reference_of == UNMATCHED).sum())
    sides = ((lost_s, reference), (extra * distorted.usual_s, distorted))
    too_much = any(s > max(_UNMATCHED_S, _UNMATCHED_SHARE * track.duration_s) + 1e-3 for s, track in sides)

    dropped, notes = list(pairing.dropped), []
    if covers_s < 0.005 * usual_s and len(skipped) <= max(2, _UNMATCHED_SHARE * len(reference)):
        dropped = sorted([*dropped, *skipped.tolist()])  # A few gaps in the timestamps are drops, not a rate.
    elif len(skipped) and reference.steady and distorted.steady and distorted.frame_s < usual_s - JITTER_S:
        notes.append(
            f"The encode has a higher frame rate, yet skips {len(skipped)} of the reference's {len(reference)} frames, "
            "as when timestamps are rounded before a change of rate. The motion that is lost counts against it."
        )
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
    slips = slip_notes(alignment)
    if too_much and not overlap:
        details = slips if whole else ["That is in the stretch that was asked for."]
        raise JldError(
            f"{names[1]}: has {len(distorted)} frames ({distorted.duration_s:.2f} s) and {names[0]} has "
            f"{len(reference)} ({reference.duration_s:.2f} s); {max(s for s, _ in sides):.2f} s have no match. "
            f"{' '.join([*details, 'Use --overlap to score the common part'])}"
        )
    tails = {"reference": len(reference) - 1 - shown[-1], "encode": len(distorted) - 1 - pairing.matched[-1]}
    if tails["reference"] * usual_s <= covers_s + 1e-3:
        del tails["reference"]
    ends = [
        f"The last {count} frames of the {side} have no match and are not scored."
        for side, count in tails.items()
        if count
    ]
    return alignment, slips + ends + notes


def _holes_s(reference: Track, times: np.ndarray, shown: np.ndarray, pairing: Pairing, covers_s: float) -> float:
    """Long gaps in the encode's timestamps while the reference moves on: lost picture, not a variable rate."""
    dropped, total_s = set(pairing.dropped), 0.0
    before, after = shown[:-1], shown[1:]
    due = np.minimum(before + 1, after)
    gaps_s = times[after] - times[due] - covers_s
    for at in np.flatnonzero(gaps_s > _UNMATCHED_S):
        held, last = reference.signatures(np.array([shown[at], shown[at + 1] - 1]))
        if shown[at + 1] - 1 not in dropped and np.square(held - last).mean() > MOVING:
            total_s += gaps_s[at]
    return total_s


def slip_notes(alignment: Alignment) -> list[str]:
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
