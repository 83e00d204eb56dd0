"""Facts about known GPU models, so that a request need not state them."""

import re
from functools import lru_cache
from typing import NamedTuple

MIB = 1 << 20
A100_TFLOPS = 312


class MigProfile(NamedTuple):
    """An instance takes `slots` consecutive memory slots from one of `starts`."""

    name: str
    slices: int
    """Of the device's compute."""
    slots: int
    starts: tuple[int, ...]


class GpuModel(NamedTuple):
    """One product, at one size of memory."""

    name: str
    families: tuple[str, ...]
    """A node's `gpu_model` means this one if it has one of these words, in any letter case..."""
    memory_mib: int
    """As the driver reports it, which is often a little under the size on the box."""
    tflops: float | None
    """Its family's peak arithmetic: dense, in 16 bits."""
    mig: tuple[MigProfile, ...] = ()
    """The last one takes the whole device."""
    variants: tuple[str, ...] = ()
    """...and one of these, if there are any."""


def _seven_slices(eighth: int, quarter: int, half: int, whole: int) -> tuple[MigProfile, ...]:
    """From the gigabytes that the profiles' names state."""
    return (
        MigProfile(f"1g.{eighth}gb", 1, 1, (0, 1, 2, 3, 4, 5, 6)),
        MigProfile(f"1g.{quarter}gb", 1, 2, (0, 2, 4, 6)),
        MigProfile(f"2g.{quarter}gb", 2, 2, (0, 2, 4)),
        MigProfile(f"3g.{half}gb", 3, 4, (0, 4)),
        MigProfile(f"4g.{half}gb", 4, 4, (0,)),
        MigProfile(f"7g.{whole}gb", 7, 8, (0,)),
    )


_A30_PROFILES = (
    MigProfile("1g.6gb", 1, 1, (0, 1, 2, 3)),
    MigProfile("2g.12gb", 2, 2, (0, 2)),
    MigProfile("4g.24gb", 4, 4, (0,)),
)

GPU_MODELS = (
    GpuModel("K80", ("k80",), 11_441, None),
    GpuModel("P100", ("p100",), 16_384, None),
    GpuModel("V100-32GB", ("v100",), 32_768, 125, variants=("32gb", "32g", "m32")),
    GpuModel("V100", ("v100",), 16_384, 125),
    GpuModel("T4", ("t4",), 15_360, 65),
    GpuModel("A10", ("a10", "a10g"), 23_028, 125),
    GpuModel("A30", ("a30",), 24_576, 165, _A30_PROFILES),
    GpuModel("A40", ("a40",), 46_068, 150),
    GpuModel("A100-80GB", ("a100", "a800"), 81_920, A100_TFLOPS, _seven_slices(10, 20, 40, 80), ("80gb", "80g", "80")),
    GpuModel("A100-40GB", ("a100", "a800"), 40_960, A100_TFLOPS, _seven_slices(5, 10, 20, 40)),
    GpuModel("L4", ("l4",), 23_034, 121),
    GpuModel("L40", ("l40",), 46_068, 181),
    GpuModel("L40S", ("l40s",), 46_068, 362),
    GpuModel("H100-NVL", ("h100", "h800"), 95_830, 989, _seven_slices(12, 24, 47, 94), ("nvl", "94gb")),
    GpuModel("H100", ("h100", "h800"), 81_559, 989, _seven_slices(10, 20, 40, 80)),
    GpuModel("H200", ("h200",), 143_771, 989, _seven_slices(18, 35, 71, 141)),
    GpuModel("B200", ("b200",), 183_359, 2250, _seven_slices(23, 45, 90, 180)),
    GpuModel("GB200", ("gb200",), 189_471, 2500, _seven_slices(23, 47, 93, 186)),
    GpuModel("MI300X", ("mi300x",), 196_592, 1307),
)
"""A family's plain name means its last entry, which has the least memory."""

_WORD = re.compile(r"[a-z]*[0-9]+(?:gb|[a-z](?![0-9a-z]))?|[a-z]+")


@lru_cache(maxsize=1024)
def known_model(written: str) -> GpuModel | None:
    """The model that `H100`, `nvidia-tesla-t4` or `NVIDIA-A100-SXM4-80GB` means."""
    words = set(_WORD.findall(written.casefold()))
    if "mig" in words:  # Kubernetes labels an instance that it offers as a GPU with its parent's name
        return None
    for model in GPU_MODELS:
        if words.intersection(model.families) and (not model.variants or words.intersection(model.variants)):
            return model
    return None


def speed_beside_a100(written: str) -> float | None:
    """By peak arithmetic. None where that is not known."""
    model = known_model(written)
    return model.tflops / A100_TFLOPS if model and model.tflops else None
