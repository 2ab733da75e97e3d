"""Helpers for the tests of reading, relating and pairing."""

import os
import threading
from contextlib import suppress
from unittest import mock

import numpy as np

import jldvideo
from jldvideo.compare.session import Session

UNTAGGED = "setparams=colorspace=unknown:color_primaries=unknown:color_trc=unknown:range=unknown"
QUICK = {"tolerance": 0.5}  # The smallest sample, for scores that are 0, equal to another, or far from a bound.


class _Confirmed(Exception):
    pass


class _Unscored(Session):
    def _sampler(self, *_, **__):
        return None

    def settle(self, comparison):
        if comparison.match.confirmed:
            raise _Confirmed(comparison)
        return comparison


def compared(reference, encode, **options):
    """The comparison that `jldvideo.score` confirms, after all of its passes but without a tile."""
    with mock.patch("jldvideo.pipelines.score.Session", _Unscored):
        try:
            jldvideo.score(reference, encode, **options)
        except _Confirmed as confirmed:
            return confirmed.args[0]
    raise AssertionError("the match was never confirmed")


def equal_frames(comparison):
    """How many frames were paired. Each must equal its reference frame in every sample, and be read in its colours."""
    originals, copies = (list(view.pictures()) for view in comparison.match.views)
    assert not comparison.match.distorted.chroma_shift
    for number in comparison.pairing.matched:
        original, copy = originals[comparison.pairing.reference_of[number]], copies[number]
        assert original.color == copy.color and all(map(np.array_equal, original.planes, copy.planes, strict=True)), (
            number
        )
    return len(comparison.pairing.matched)


def noted(comparison, words):
    return any(words in note for note in (*comparison.notes, *getattr(comparison, "match", comparison).notes))


def piped(path):
    os.mkfifo(fifo := path.with_name("fifo"))

    def feed():
        with suppress(BrokenPipeError):
            fifo.write_bytes(path.read_bytes())

    threading.Thread(target=feed, daemon=True).start()
    return fifo
