"""The variants of the distance, as data."""

from dataclasses import dataclass, replace

from jldvideo.errors import SetupError
from jldvideo.lenses.lens import Lens

SCALE_VERSION = 2
PAPER_STILLS_VERSION = 1  # On pictures, the paper's variants have no bars or frames to treat otherwise.
PREFILTER_MARGIN = 6  # Pixels that the chroma blur reaches on each side.


@dataclass(frozen=True)
class Variant:
    name: str
    directions: int | None = None  # None: all that the lens keeps.
    uses_lens: bool = True
    prefilter: bool = True
    output_term: bool = False
    sees_time: bool = False  # With motion masking, lost motion, flicker, and the pooling that goes with them.
    reductions: tuple[int, ...] = (1,)
    tile_patches: int | None = None  # None: the whole frame is one tile.
    input_frames: int = 1  # That the network reads at once.

    @property
    def has_small_tiles(self) -> bool:
        return self.tile_patches is not None and self.input_frames == 1

    @property
    def margin(self) -> int:
        return PREFILTER_MARGIN if self.prefilter else 0


VARIANTS = {
    variant.name: variant
    for variant in (
        Variant("pyramid", directions=16, sees_time=True, reductions=(1, 2, 4), tile_patches=8),
        Variant("full", output_term=True),
        Variant("fast"),
        Variant("lin"),
        Variant("raw", uses_lens=False, prefilter=False),
        Variant("tubelet", prefilter=False),
    )
}


def variant_for(lens: Lens, name: str | None, *, still: bool) -> Variant:
    """The named variant, or the default for this lens and input."""
    origin = lens.origin
    space_time = origin.frames > 1
    name = name or ("tubelet" if space_time else "full" if still else "pyramid")
    allowed = ["tubelet", "raw"] if space_time else [key for key in VARIANTS if key != "tubelet"]
    if name not in allowed:
        raise SetupError(f"variant {name!r} is not one of {', '.join(allowed)}, which a {origin.family} lens offers")
    if name == "lin" and origin.block:
        raise SetupError(f"variant 'lin' needs a lens fitted with --block 0; this one reads block {origin.block}")
    if space_time:
        return replace(VARIANTS[name], tile_patches=origin.side // origin.patch, input_frames=origin.frames)
    return VARIANTS[name]
