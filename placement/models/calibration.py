"""What `calibrate` takes and returns."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from placement.models import limits
from placement.models.fields import Positive
from placement.models.request import MeasuredStep, Network, Quantity, Training

USUAL_NODE_GBPS = 100.0

_Gpus = Annotated[int, Meta(ge=1, le=limits.MAX_GPUS_PER_NODE)]
_Measurements = Annotated[list[MeasuredStep], Meta(max_length=limits.MAX_MEASUREMENTS)]


class CalibrationRequest(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """Runs of one job at one batch size for each GPU, and the links that they had."""

    measurements: _Measurements
    test: _Measurements = []
    """Runs on other placements, to judge the fit by. Without them, each measurement is left out in turn."""
    node_gbps: Positive | None = None
    gpu_gbps: Positive | None = None
    gpus_per_task: _Gpus | None = None
    pattern: Literal["ring", "all_to_all"] = "ring"
    bytes_per_step: Quantity | None = None
    """If it is known, `overlap` is fitted in its place."""
    table: bool = False
    """Whether the block also gets the measurements, as `measured`."""


class Prediction(Struct, frozen=True):
    """A run's modelled step time, from a fit that did not see its placement."""

    run: MeasuredStep
    step_s: float

    @property
    def error(self) -> float:
        """As a share of the measured time. Below 0, the model is too hopeful."""
        return self.step_s / self.run.step_s - 1


class Accuracy(Struct, frozen=True):
    """Errors are shares of the measured time, without their sign."""

    median_error: float
    p90_error: float
    rank_correlation: float | None
    """Spearman's. None if all measured or all modelled times are equal."""


class Calibration(Struct, frozen=True, kw_only=True):
    """A fitted `training` block, and how far it can be trusted."""

    training: Training
    network: Network
    """The links at whose speeds the block gives the measured times."""
    placements: int
    """How many distinct ones were fitted."""
    held_out: Accuracy
    predictions: list[Prediction]
    notes: list[str]
