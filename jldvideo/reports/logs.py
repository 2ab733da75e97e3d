"""Per-frame values in the shapes that libvmaf writes, so that parsers of its logs keep working."""

import json

import numpy as np

from jldvideo.results import Result


def _metrics(result: Result) -> dict[str, np.ndarray]:
    assert result.timeline
    metrics = result.timeline.metrics
    # Parsers look for `vmaf`, which is the first model.
    return metrics | ({"vmaf": metrics[next(iter(result.vmaf))]} if result.vmaf else {})


def _rows(result: Result) -> list[tuple[int, int, list[float]]]:
    assert result.timeline
    values = np.column_stack(list(_metrics(result).values())).round(6).tolist()
    frames = result.timeline.distorted_frames.tolist(), result.timeline.reference_frames.tolist()
    return list(zip(*frames, values, strict=True))


def as_json(result: Result, frames_per_second: float) -> str:
    metrics = _metrics(result)
    frames = [
        {
            "frameNum": number,
            "encodeFrame": distorted,
            "referenceFrame": reference,
            "metrics": dict(zip(metrics, values, strict=True)),
        }
        for number, (distorted, reference, values) in enumerate(_rows(result))
    ]
    pooled = {
        name: {
            "min": values.min(),
            "max": values.max(),
            "mean": values.mean(),
            "harmonic_mean": 1 / np.mean(1 / (values + 1)) - 1,
        }
        for name, values in metrics.items()
    }
    log = {
        "version": f"jldvideo {result.provenance['jldvideo']}",
        "fps": round(frames_per_second, 2),
        "frames": frames,
        "pooled_metrics": {name: {key: round(value, 6) for key, value in row.items()} for name, row in pooled.items()},
        "aggregate_metrics": {"jld": result.jld},
        "jldvideo": result.to_dict(),
    }
    return json.dumps(log) + "\n"


def as_csv(result: Result) -> str:
    lines = [["Frame", *_metrics(result), "encode_frame", "reference_frame"]]
    for number, (distorted, reference, values) in enumerate(_rows(result)):
        lines.append([str(number), *(f"{value:.6f}" for value in values), str(distorted), str(reference)])
    return "".join(",".join(line) + "\n" for line in lines)
