"""A captioner's defaults and limits."""

from pydantic import Field

from edgekit.core.records import Record

CAPTIONER_EPOCHS = 8
DECODER_SPARSITY, ENCODER_RATE = 0.95, 6.0
DEFAULT_ENCODER = "timm:resnet18.a1_in1k"
WIDEST_BEAM, LARGEST_HIDDEN_SIZE = 8, 4096


class CaptionerSettings(Record):
    encoder: str = DEFAULT_ENCODER
    hidden_size: int = Field(default=512, ge=2, le=LARGEST_HIDDEN_SIZE)
    beam: int = Field(default=3, ge=1, le=WIDEST_BEAM)
    fine_tune_epochs: int = Field(default=1, ge=0)
    # A run's description has the rate that follows from it.
    dense_encoder: bool = Field(default=False, exclude=True)
