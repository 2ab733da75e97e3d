"""`jldvideo search`"""

import json
import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from jldvideo.cli import flags
from jldvideo.cli.terminal import progress_bar, say, warn
from jldvideo.errors import JldError
from jldvideo.files import replacing, scratch_folder
from jldvideo.options import Options

if TYPE_CHECKING:
    from jldvideo.pipelines.ladder.trials import Probe


def search(
    source: Annotated[str, Argument(metavar="SOURCE", help="The video to encode.")],
    target: Annotated[
        float, Option(metavar="SCORE", help="The highest JLD to accept; or the lowest VMAF, with --metric vmaf.")
    ],
    percentile: Annotated[
        float | None, Option(metavar="P", help="Hold this share of the title's seconds to the target, such as 95.")
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Write the whole encode, verified, as .mp4 or .mkv.")
    ] = None,
    as_json: flags.Json = False,
    height: Annotated[
        int | None,
        flags.encoding(
            min=16, max=4320, metavar="LINES", help="Encode at this size, such as 720.", show_default="the source's"
        ),
    ] = None,
    codec: flags.CodecName = "x264",
    preset: flags.Preset = None,
    codec_options: flags.CodecOptions = None,
    metric: flags.MetricName = "jld",
    tolerance: flags.Tolerance = None,
    display: flags.Display = None,
    seed: flags.Seed = 0,
    lens: flags.LensName = "dinov2",
    weights: flags.Weights = None,
    ref_as: flags.RefAs = "",
    device: flags.Device = "auto",
) -> None:
    """Find the cheapest CRF that meets a target.

    Example: jldvideo search source.mp4 --target 0.05 --out encode.mp4
    """
    from jldvideo.media.write.codecs import Encoding
    from jldvideo.media.write.package import write_file
    from jldvideo.pipelines.inputs import guard_over
    from jldvideo.pipelines.ladder.metric import Metric
    from jldvideo.pipelines.ladder.search import search as find
    from jldvideo.pipelines.ladder.trials import Prober, open_title
    from jldvideo.store import open_cache

    options = Options.of(
        lens=lens,
        weights=weights,
        tolerance=flags.share(tolerance),
        seed=seed,
        display=display,
        ref_as=ref_as,
        device=device,
    )
    measure, encoding = Metric(metric, percentile), Encoding.parse(codec, preset, codec_options or [])
    distortion = measure.checked("--target", target)
    guard, place = guard_over([source], options.model), out.parent if out else Path(tempfile.gettempdir())
    guard.clear_leftovers(place)
    if out:
        guard.admit(out)
        if out.exists() or out.suffix.lower() not in (".mp4", ".mkv"):
            raise JldError(f"{out}: name a new file that ends in .mp4 or .mkv")
    title = open_title(source, options)

    def show(kind: str, probe: "Probe", **more: object) -> None:
        size_bytes = round(probe.bitrate_kbps * 125 * (title.info.duration_s or 0))
        line = f"{kind:<8} CRF {probe.crf:<3} {metric.upper()} {probe.value:.4g}"
        line += f"  {probe.bitrate_kbps:.0f} kb/s, {size_bytes / 1e6:.1f} MB of video"
        say(
            json.dumps({"schema": 1, "type": kind} | asdict(probe) | {"size_bytes": size_bytes} | more)
            if as_json
            else line
        )

    with (
        open_cache() as store,
        scratch_folder(place) as scratch,
        progress_bar() as draw,
    ):
        prober = Prober(title, encoding, measure, options, store, scratch, draw)
        found = find(
            prober,
            prober.size_at(height),
            distortion,
            bool(out),
            lambda probe, whole: show("verify" if whole else "probe", probe),
        )
        if out and found.met:
            with replacing(out) as partial:
                write_file(prober.files([found.probe.setting], whole=True)[0], title, partial)
    estimated = prober.sampled and not (out and found.met)
    show("result" if found.met else "unmet", found.probe, met=found.met, probes=found.probes, sampled=estimated)
    if estimated and not as_json:
        say("That is an estimate from sampled stretches; --out verifies it on the whole title.")
    if not found.met:
        larger = ", or a larger --height" if height else ""
        warn(
            f"{source}: the target {target:g} cannot be met: "
            f"even CRF {found.probe.crf} gives {found.probe.value:.4g}. Try an easier one{larger}"
        )
        raise Exit(1)
