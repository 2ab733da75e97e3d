"""`jldvideo fit`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import jldvideo
from jldvideo.cli import flags
from jldvideo.cli.terminal import progress_bar, say, warn
from jldvideo.errors import JldError
lazy from jldvideo.encoders.weights import Checkpoint
lazy from jldvideo.lenses.store import NON_COMMERCIAL, user_path
lazy from jldvideo.pipelines.fit import media_files
lazy from jldvideo.pipelines.inputs import guard_over, weights_in

_ENOUGH_OVERLAP = 0.85


def fit(
    inputs: Annotated[list[Path], Argument(metavar="INPUT", help="Folders or files of unlabelled pictures or clips.")],
    encoder: Annotated[
        str, Option(metavar="NAME", help="dinov2, videomae, a Hugging Face name, or a checkpoint folder.")
    ] = "dinov2",
    revision: Annotated[
        str | None, Option(metavar="NAME", help="The hub's branch, commit or pull request.", show_default="main")
    ] = None,
    basis: Annotated[str, Option(metavar="NAME", help="lens; or pca or random, to compare it with.")] = "lens",
    out: Annotated[Path | None, Option(metavar="FILE", help="The lens file.", show_default="your data folder")] = None,
    block: Annotated[int | None, Option(help="Read after this many blocks.", show_default="1; video 2; VGG 3")] = None,
    rank: Annotated[int | None, Option(help="Directions to keep.", show_default="64; video 16")] = None,
    crops: Annotated[int, Option(help="Random crops of each file.")] = 4,
    probes: Annotated[int, Option(help="Backward passes for each crop.")] = 8,
    seed: Annotated[int, Option(help="Seed for crops and probes.")] = 0,
    device: flags.Device = "auto",
    force: Annotated[bool, Option("--force", help="Replace a lens that exists.")] = False,
) -> None:
    """Fit a lens to an encoder. No labels or distorted pictures are needed.

    Example: jldvideo fit clips/ --encoder videomae
    """
    checkpoint = Checkpoint(encoder, revision)
    family = checkpoint.model_type
    # "dinov2" always means the shipped lens.
    name = family if Path(encoder).is_dir() else encoder
    name = f"{name}-{basis}" if basis != "lens" else "dinov2-own" if name == "dinov2" else name
    if out is None:
        user_path(name).parent.mkdir(parents=True, exist_ok=True)
    target = out or user_path(name)
    guard_over([*media_files(inputs), *weights_in(checkpoint.folder)]).admit(target)
    if target.exists() and not force:
        raise JldError(f"{target}: exists, and scores made with it need it; use --out, or --force to replace it")
    if family == "videomae":
        warn(NON_COMMERCIAL)
    with progress_bar() as draw:
        lens = jldvideo.fit(
            inputs, encoder, revision=revision, basis=basis, block=block, rank=rank, crops=crops, probes=probes,
            seed=seed, device=device, on_progress=draw,
        )  # fmt: skip
    lens.save(target)
    shares = lens.eigenvalues.cumsum() / lens.eigenvalues.sum()
    counts = [count for count in (1, 4, 16, 64, 256) if count < len(shares)]
    agreement = lens.fit["half_overlap"]
    verdict = "enough material" if agreement >= _ENOUGH_OVERLAP else "add files for a steadier lens"
    say(f"Saved {target}; use it with --lens {out or name}")
    say(f"  lens      {lens.rank} of {len(shares)} directions, after block {lens.origin.block}")
    if basis == "random":
        return
    say(f"  trace     {lens.trace_share:.1%} in those directions")
    say(f"  spectrum  {', '.join(f'top {count}: {shares[count - 1]:.1%}' for count in counts)}")
    say(f"  overlap   {agreement:.3f} between two half-fits: {verdict}")
