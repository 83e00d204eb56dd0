"""Derives a language model's computing time and traffic from its size and its axes. All numbers have 16 bits."""

import math
from collections.abc import Iterable

from msgspec.structs import replace

from placement.models.errors import InputError
from placement.models.hardware import A100_TFLOPS, speed_beside_a100
from placement.models.presets import TRANSFORMERS, preset
from placement.models.request import Training, Transformer

_BYTES = 2
_OPERATIONS_PER_PARAMETER = 6
"""For each token, forward and backward."""
_SHARE_OF_PEAK = 0.5
_EXCHANGES_PER_LAYER = 4
_USUAL_BATCH_TOKENS = 1 << 22


def with_model(training: Training, gpus: float, gpu_models: Iterable[str]) -> Training:
    """With what its `model` implies wherever it states nothing. Raises `InputError`."""
    assert training.model is not None
    model = preset(TRANSFORMERS, training.model, "model") if isinstance(training.model, str) else training.model
    if model.expert_parameters > model.parameters or model.active_experts > model.experts:
        raise InputError("model", "its experts are more than the whole", "Count the experts in `parameters` too")
    batch = training.batch_tokens or _USUAL_BATCH_TOKENS
    size = {axis.name: axis.size for axis in training.axes} or {"data": math.ceil(gpus)}
    tensor, pipeline, data, expert = (size.get(name, 1) for name in ("tensor", "pipeline", "data", "expert"))
    tokens = batch / (data * expert)
    sent = _bytes_by_axis(model, tokens, tensor, pipeline, expert)

    training = replace(
        training,
        axes=[
            replace(axis, bytes_per_step=round(sent[axis.name])) if axis.bytes_per_step is None else axis
            for axis in training.axes
        ],
    )
    if not training.axes and training.bytes_per_step is None:
        training = replace(training, bytes_per_step=round(sent["data"]))
    if training.compute_s:
        return training
    active = model.parameters - model.expert_parameters * (1 - model.active_experts / model.experts)
    arithmetic_s = _OPERATIONS_PER_PARAMETER * active * batch / (gpus * A100_TFLOPS * 1e12 * _SHARE_OF_PEAK)
    # A pipeline fills and drains once a step, one sequence at a time.
    bubble = (pipeline - 1) / max(tokens / model.sequence, 1)
    stated = {name.casefold() for name in training.speed}
    speeds = {name: speed for name in gpu_models if name not in stated and (speed := speed_beside_a100(name))}
    return replace(training, compute_s=max(arithmetic_s * (1 + bubble), 1e-6), speed=speeds | training.speed)


def _bytes_by_axis(model: Transformer, tokens: float, tensor: int, pipeline: int, expert: int) -> dict[str, float]:
    """For one replica with so many tokens a step."""
    activations = _BYTES * tokens * model.hidden
    exchanged = _EXCHANGES_PER_LAYER * model.layers / pipeline * activations
    dense, sparse = (
        _BYTES * parameters / (tensor * pipeline)
        for parameters in (model.parameters - model.expert_parameters, model.expert_parameters)
    )
    return {
        "tensor": exchanged,
        "pipeline": activations / tensor,
        "data": dense + sparse / expert,
        # An expert group holds copies of the dense layers, and summing their gradients is two more exchanges.
        "expert": exchanged * model.active_experts / tensor + 2 * dense,
    }
