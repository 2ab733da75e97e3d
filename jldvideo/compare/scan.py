"""One walk through a reference and its encodes, which all share its decode."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from typing import NamedTuple

from jldvideo.errors import JldError, MachineError, SetupError
from jldvideo.media.pairing.align import Pairing
from jldvideo.media.pairing.pairs import Pair, Paired, Pairer
from jldvideo.media.pairing.reader import Reader
from jldvideo.media.pairing.stretches import NeedsWholePass, Stretch, pictures_in
from jldvideo.media.picture.view import View
from jldvideo.media.relation.relate import Match

Failure = JldError | NeedsWholePass


class Feed(NamedTuple):
    """An encode, how its frames are paired, and what is done with each pair."""

    match: Match
    rule: Pairing | bool  # As for `Pairer`.
    consumers: Sequence[Callable[[Pair], None]]


def scan(
    feeds: Sequence[Feed],
    on_frame: Callable[[int], None],
    stretches: tuple[Sequence[Stretch], Sequence[Stretch]] | None = None,
) -> list[Paired | Failure]:
    """Give each feed its pairs, on the calling thread. A bad encode stops only its own feed.

    With `stretches`, of the reference and of the encodes, only those are read.
    """
    pairers: dict[int, Pairer] = {}
    outcomes: dict[int, Paired | Failure] = {}

    def read(view: View, side: int) -> Reader:
        pictures = partial(pictures_in, view, stretches[side]) if stretches else view.pictures
        return stack.enter_context(closing(Reader(pictures, feeds[0].match.size, view.rate)))

    @contextmanager
    def alone(number: int) -> Iterator[None]:
        try:
            yield
        except SetupError, MachineError:
            raise
        except (JldError, NeedsWholePass) as error:
            outcomes[number] = error
            pairers.pop(number, None)

    with ExitStack() as stack:
        reference, *encodes = read(feeds[0].match.reference, 0), *(read(feed.match.distorted, 1) for feed in feeds)
        for number, (feed, encode) in enumerate(zip(feeds, encodes, strict=True)):
            with alone(number):
                pairers[number] = Pairer(reference.track, encode, feed.rule, bool(stretches and stretches[1][1:]))
        current, count = reference.take(), 0
        while current is not None and pairers:
            following = reference.take()
            for number, pairer in list(pairers.items()):
                with alone(number):
                    for pair in pairer.pairs(current, following):
                        for consume in feeds[number].consumers:
                            consume(pair)
            current, count = following, count + 1
            on_frame(count)
        for number, pairer in list(pairers.items()):
            with alone(number):
                outcomes[number] = pairer.finish()
    return [outcomes[number] for number in range(len(feeds))]
