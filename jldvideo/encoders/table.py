"""The supported families, by the `model_type` in a checkpoint's config.json."""

from jldvideo.encoders.clip import Clip
from jldvideo.encoders.dinov2 import Dinov2
from jldvideo.encoders.protocol import Encoder
from jldvideo.encoders.videomae import VideoMae
from jldvideo.encoders.vit import ViT
from jldvideo.encoders.weights import Checkpoint
from jldvideo.errors import JldError

ENCODERS: dict[str, type[Encoder]] = {
    "dinov2": Dinov2,
    "vit": ViT,
    "clip": Clip,
    "clip_vision_model": Clip,
    "videomae": VideoMae,
}


def encoder_for(checkpoint: Checkpoint) -> Encoder:
    if checkpoint.model_type not in ENCODERS:
        raise JldError(f"{checkpoint.name}: model type {checkpoint.model_type!r} is not one of {', '.join(ENCODERS)}")
    return ENCODERS[checkpoint.model_type](checkpoint)
