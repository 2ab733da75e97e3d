"""One pass over a reference and its encodes, which all share its decode."""

from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field

import numpy as np

from jldvideo.compare.tiles import Consumer, Orders
from jldvideo.errors import JldError
from jldvideo.media.pairing.align import Pairing
from jldvideo.media.pairing.pairs import Follower
from jldvideo.media.pairing.reader import Reader
from jldvideo.media.pairing.stretches import NeedsWholePass, Stretch, pictures_in
from jldvideo.media.pairing.track import Track
from jldvideo.media.picture.view import Picture, View
from jldvideo.media.relation.relate import Match


@dataclass
class Lane:
    """One encode's part in a pass."""

    match: Match
    rule: Pairing | bool  # As for `Follower`.
    consumers: list[Consumer]
    # Filled in by the pass:
    error: JldError | NeedsWholePass | None = None
    used: np.ndarray = field(init=False)
    tracks: tuple[Track, Track] = field(init=False)


def sweep(
    lanes: Sequence[Lane],
    orders: Orders,
    on_frame: Callable[[int], None],
    stretches: tuple[Sequence[Stretch], Sequence[Stretch]] | None = None,
) -> None:
    """Feed each lane's consumers with its pairs. A bad encode stops only its own lane.

    With `stretches`, of the reference and of the encodes, only those are read.
    """

    def reader(view: View, side: int) -> Reader:
        pictures: Generator[Picture] = pictures_in(view, stretches[side]) if stretches else view.pictures()
        return stack.enter_context(closing(Reader(pictures, orders.layout.size, view.rate)))

    def attempt(lane: Lane, step: Callable[[Lane], None]) -> None:
        try:
            if lane.error is None:
                step(lane)
        except (JldError, NeedsWholePass) as error:
            lane.error = error

    def begin(lane: Lane) -> None:
        own = readers[id(lane)]
        lane.tracks = reference.track, own.track
        followers[id(lane)] = Follower(
            own, reference.track.frame_s, lane.rule, steady=bool(stretches and stretches[1][1:])
        )

    def advance(lane: Lane) -> None:
        assert current is not None
        for pair in followers[id(lane)].pairs(current, following):
            for consumer in lane.consumers:
                consumer.add(pair)

    def end(lane: Lane) -> None:
        lane.used = followers[id(lane)].finish()
        for consumer in lane.consumers:
            consumer.finish()

    with ExitStack() as stack:
        reference = reader(lanes[0].match.reference, 0)
        readers = {id(lane): reader(lane.match.distorted, 1) for lane in lanes}
        followers: dict[int, Follower] = {}
        for lane in lanes:
            attempt(lane, begin)
        current, count = reference.take(), 0
        while current is not None and any(lane.error is None for lane in lanes):
            following = reference.take()
            for lane in lanes:
                attempt(lane, advance)
            orders.send()
            current, count = following, count + 1
            on_frame(count)
        for lane in lanes:
            attempt(lane, end)
        orders.send()
        orders.engine.finish()
