"""The one call that hands an input to FFmpeg, and what FFmpeg may do with it."""

from io import RawIOBase
from typing import IO

import av
from av.codec.hwaccel import HWAccel
from av.container import InputContainer

from jldvideo.options import MAX_PIXELS

# Room for codec padding; anything larger is refused before memory is set aside for it.
DECODER_LIMITS = {"max_pixels": str(MAX_PIXELS * 9 // 8)}


def open_container(
    file: str | IO[bytes] | RawIOBase,
    demuxer: str | None = None,
    options: dict[str, str] | None = None,
    *,
    nvdec: bool = False,
) -> InputContainer:
    """A concat list may make FFmpeg open local files and no more, and bytes that it is handed nothing at all."""
    container = av.open(
        f"file:{file}" if isinstance(file, str) else file,
        "r",
        format=demuxer,
        options=dict(DECODER_LIMITS),
        container_options={"protocol_whitelist": "file" if isinstance(file, str) else "none", **(options or {})},
        buffer_size=2**20,
        hwaccel=HWAccel("cuda", allow_software_fallback=True) if nvdec else None,
    )
    assert isinstance(container, InputContainer)
    return container
