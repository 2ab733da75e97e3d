"""The master playlist of an HLS ladder, with what players need to choose a rung."""

from pathlib import Path

import av
import m3u8
import numpy as np

from jldvideo.media.picture.color import TRANSFERS
from jldvideo.media.write.package import MASTER, SEGMENT_S


def master_playlist(folder: Path, encodes: dict[str, Path], rate: float, prefix: str) -> str:
    """For use one folder above `folder`, into which `write_hls` has packaged `encodes`.

    The muxer's own leaves the audio out of the bandwidths, and has no variants at all for a clip under half a second.
    """
    muxed = m3u8.loads((folder / MASTER).read_text())
    codecs = {each.uri: each.stream_info.codecs for each in muxed.playlists if each.stream_info.codecs}
    media = [str(each).replace('URI="', f'URI="{prefix}') for each in muxed.media]
    audio = _bit_rates(folder / "audio.m3u8") if media else np.zeros(2)
    lines = ["#EXTM3U", "#EXT-X-VERSION:7", "#EXT-X-INDEPENDENT-SEGMENTS", *media]
    for name, path in encodes.items():
        uri = f"{name}.m3u8"
        peak, average = np.ceil(_bit_rates(folder / uri) + audio).astype(int)
        with av.open(f"file:{path.absolute()}", "r") as container:
            stream = container.streams.video[0]
            # The highest of a variable rate is only a guess, and too high a guess makes players skip the rung.
            context, steady = stream.codec_context, abs(float(stream.average_rate or 0) / rate - 1) < 0.01
            if context.name == "hevc" and context.extradata:  # The muxer has no name for it.
                codecs[uri] = ",".join([_hevc_name(context.extradata), *([_aac_name(folder)] if media else [])])
            transfer = TRANSFERS.get(context.color_trc, "sdr")
            attributes = {
                "BANDWIDTH": peak,
                "AVERAGE-BANDWIDTH": average,
                "RESOLUTION": f"{context.width}x{context.height}",
                "FRAME-RATE": steady and f"{rate:.3f}",
                "VIDEO-RANGE": transfer != "sdr" and transfer.upper(),
                "CODECS": uri in codecs and f'"{codecs[uri]}"',
                "AUDIO": media and '"group_audio"',
            }
        listed = ",".join(f"{key}={value}" for key, value in attributes.items() if value)
        lines += [f"#EXT-X-STREAM-INF:{listed}", prefix + uri]
    return "\n".join(lines) + "\n"


def _hevc_name(record: bytes) -> str:
    """From an hvcC box, by annex E of ISO/IEC 14496-15."""
    profile, tier, level = record[1] & 31, "LH"[record[1] >> 5 & 1], record[12]
    compatible = int(f"{int.from_bytes(record[2:6]):032b}"[::-1], 2)
    constraints = (f"{byte:02X}" for byte in record[6:12].rstrip(b"\0"))
    return ".".join([f"hvc1.{profile}.{compatible:X}.{tier}{level}", *constraints])


def _aac_name(folder: Path) -> str:
    """The audio object type is the first five bits of AAC's configuration."""
    with av.open(f"file:{folder.absolute() / 'audio_init.mp4'}", "r") as container:
        return f"mp4a.40.{(container.streams.audio[0].codec_context.extradata or b' ')[0] >> 3}"


def _bit_rates(playlist: Path) -> np.ndarray:
    """Peak and average, as RFC 8216 defines them: a short last segment counts with the one before it."""
    segments = m3u8.loads(playlist.read_text()).segments
    rows = np.array([(each.duration, 8 * playlist.with_name(each.uri).stat().st_size) for each in segments])
    spans = np.vstack([rows[:-1], rows[-2:].sum(0)]) if rows[-1, 0] < SEGMENT_S / 2 else rows
    return np.array([(spans[:, 1] / spans[:, 0]).max(), rows[:, 1].sum() / rows[:, 0].sum()])
