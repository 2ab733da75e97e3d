"""The distance against the paper's values, and against a plain rendering of its definition."""

import csv
from functools import cache
from itertools import groupby

import numpy as np
import pytest
import torch
import transformers
from scipy import ndimage, stats

import jldvideo
from examples.make import scene
from jldvideo.lenses.store import find_lens
from tests.support import CLIPS, ffmpeg, filtered, real, rgb_frames


@pytest.mark.parametrize(("variant", "tolerance"), [("raw", 0.001), ("fast", 0.07), ("full", 0.07)])
def test_the_papers_examples(variant, tolerance):
    folder = real("paper_examples")
    for row in csv.DictReader((folder / "expected.csv").read_text().splitlines()):
        result = jldvideo.score(folder / row["reference"], folder / row["distorted"], variant=variant)
        assert result.jld == pytest.approx(float(row[variant]), rel=tolerance)


@pytest.mark.parametrize(("variant", "least"), [("fast", 0.92), ("pyramid", 0.94)])
def test_agreement_with_people_on_tid2013(variant, least):
    folder = real("tid2013_part")
    rows = list(csv.DictReader((folder / "pairs.csv").read_text().splitlines()))
    scores = []
    for reference, group in groupby(rows, lambda row: row["reference"]):
        pictures = [folder / row["distorted"] for row in group]
        scores += map(float, jldvideo.score_renditions(folder / reference, pictures, variant=variant))
    assert -stats.spearmanr(scores, [float(row["mos"]) for row in rows]).statistic >= least


def plain_prefilter(rgb):
    red, green, blue = np.moveaxis(rgb, -1, 0)
    luma = 0.299 * red + 0.587 * green + 0.114 * blue
    cb, cr = (
        ndimage.gaussian_filter(c, 2, mode="mirror", radius=6) for c in (0.564 * (blue - luma), 0.713 * (red - luma))
    )
    return np.stack([luma + 1.403 * cr, luma - 0.344 * cb - 0.714 * cr, luma + 1.773 * cb], -1).clip(0, 1)


def positions(model, grid):
    """As DINOv2's authors resize them. transformers leaves out the antialiasing."""
    table = model.embeddings.position_embeddings
    planes = table[:, 1:].reshape(1, 37, 37, -1).permute(0, 3, 1, 2)
    resized = torch.nn.functional.interpolate(planes, grid, mode="bicubic", antialias=True).flatten(2).mT
    return torch.cat([table[:, :1], resized], 1)


def normalised(rgb):
    return torch.tensor((rgb - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).float().permute(2, 0, 1)[None]


@pytest.fixture(scope="module")
def plain_tokens():
    model = transformers.Dinov2Model.from_pretrained("facebook/dinov2-small", num_hidden_layers=1).eval()

    @cache
    def table(grid):
        return positions(model, grid)

    @torch.no_grad()
    def tokens(rgb, block):
        grid, pixels = (rgb.shape[0] // 14, rgb.shape[1] // 14), normalised(rgb)
        model.embeddings.interpolate_pos_encoding = lambda *_: table(grid)
        return model(pixels, output_hidden_states=True).hidden_states[block][0, 1:].reshape(*grid, -1).numpy()

    return tokens


def test_full_is_fast_and_half_the_cosine_distance_of_the_outputs():
    model = transformers.Dinov2Model.from_pretrained("facebook/dinov2-small").eval()
    model.embeddings.interpolate_pos_encoding = lambda *_: positions(model, (8, 10))
    clean = next(scene(1, 140, 112)) / 255
    pair = clean, (clean + np.random.default_rng(0).normal(0, 0.05, clean.shape)).clip(0, 1)
    with torch.no_grad():
        outputs = [model(normalised(plain_prefilter(picture))).pooler_output for picture in pair]
    full, fast = (jldvideo.score(*pair, variant=variant).jld for variant in ("full", "fast"))
    assert full - fast == pytest.approx(0.5 * (1 - torch.cosine_similarity(*outputs).item()), rel=0.01)


def plain_energy(tokens, pictures, basis, block, tile=None):
    rows, columns = (length // 14 for length in pictures[0].shape[:2])
    top, left = (112 + length % 14 // 2 for length in pictures[0].shape[:2])
    # A pyramid's level of under four patches a side is mirrored out to a whole tile, before its first patch.
    tall, wide = (n if not tile else tile if n < 4 else min(n, tile) for n in (rows, columns))
    pictures = [plain_prefilter(np.pad(p, ((112, 0), (112, 0), (0, 0)), "reflect")) for p in pictures]
    total = 0
    for row in range(0, rows, tall):
        for column in range(0, columns, wide):
            r, c = min(row, rows - tall), min(column, columns - wide)
            x, y = (tokens(p[top + r * 14 :, left + c * 14 :][: tall * 14, : wide * 14], block) for p in pictures)
            moves = (x - y) @ basis
            owned = np.linalg.norm(moves - moves.mean((0, 1)) / 2 if tile else moves, axis=-1)[row - r :, column - c :]
            total += owned.size * (owned.mean() ** 2 if tile else np.square(owned).mean())
    return total / (rows * columns)


def plain_pyramid(tokens, pair, basis):
    """Of one frame, before masking."""
    red, green, blue = (pair[1] - pair[0]).mean((0, 1))
    luma = 0.2126 * red + 0.7152 * green + 0.0722 * blue
    cb, cr = np.clip([(blue - luma) / 1.8556, (red - luma) / 1.5748], -1 / 224, 1 / 224)
    pair = pair[0], (pair[1] - [1.5748 * cr, -0.1873 * cb - 0.4681 * cr, 1.8556 * cb]).clip(0, 1)
    levels = {f: [p.reshape(144 // f, f, 256 // f, f, 3).mean((1, 3)) for p in pair] for f in (1, 2, 4)}
    return 1.4**2 * sum(f * f * plain_energy(tokens, level, basis[:, :16], 1, 8) for f, level in levels.items())


@pytest.mark.parametrize(("crf", "tint"), [(16, "lutyuv=u=val+2:v=val-2"), (35, "lutyuv=u=val-2:v=val+3")])
def test_folding_and_low_precision_match_the_plain_definition(crf, tint, plain_tokens, source, tmp_path):
    steps = "trim=end_frame=3,eq=contrast=0.7:saturation=0.6,format=yuv444p"  # So that no colour is clipped.
    reference = filtered(source, steps, tmp_path / "reference.mp4")
    encode = filtered(reference, tint, tmp_path / "encode.mp4", f"-crf {crf}")
    pairs = list(zip(*(rgb_frames(path, 256, 144) for path in (reference, encode)), strict=True))
    lens, linear = (find_lens("dinov2", variant)[0].basis for variant in ("fast", "lin"))
    luma = np.array([pair[0] for pair in pairs]) @ [0.2126, 0.7152, 0.0722] * 219
    motion = np.abs(np.diff(luma.reshape(3, 72, 2, 128, 2).mean((2, 4)), axis=0)).mean() * (25 / 60) ** 0.75
    definitions = {
        "pyramid": lambda pair: plain_pyramid(plain_tokens, pair, lens) * (1 + motion) ** -0.7,
        "fast": lambda pair: plain_energy(plain_tokens, pair, lens, 1),
        "lin": lambda pair: plain_energy(plain_tokens, pair, linear, 0),
    }
    for variant, definition in definitions.items():
        expected = np.sqrt(np.mean([definition(pair) for pair in pairs]))
        for precision, tolerance in (("float32", 1e-3), ("bfloat16", 5e-3)):
            result = jldvideo.score(reference, encode, variant=variant, exact=True, precision=precision)
            assert result.parts.picture == pytest.approx(expected, rel=tolerance)
            assert result.ci95 == (result.jld, result.jld)


@pytest.mark.parametrize("variant", ["pyramid", "full", "fast", "lin", "raw"])
def test_identical_input_gives_exactly_zero(variant, source, tmp_path):
    short = filtered(source, "trim=end_frame=4", tmp_path / "short.mp4")
    picture = ffmpeg(source, "-frames:v 1", tmp_path / "picture.png")
    assert (
        jldvideo.score(short, short, variant=variant).jld == jldvideo.score(picture, picture, variant=variant).jld == 0
    )


@pytest.mark.parametrize("name", CLIPS)
def test_scores_rise_with_crf(name, tmp_path):
    reference = filtered(real(f"clips/{name}"), "trim=end_frame=6", tmp_path / "reference.mp4")
    encodes = [
        ffmpeg(reference, f"-preset veryfast -crf {crf}", tmp_path / f"{crf}.mp4") for crf in (16, 23, 30, 37, 45)
    ]
    results = jldvideo.score_renditions(reference, encodes, tolerance=0.1)
    assert all(a.ci95[1] < b.ci95[0] for a, b in zip(results, results[1:], strict=False))  # noqa: RUF007
