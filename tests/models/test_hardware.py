import pytest

from placement.models.hardware import known_model


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("h100", "H100"),
        ("NVIDIA-H100-80GB-HBM3", "H100"),
        ("nvidia-h100-mega-80gb", "H100"),
        ("NVIDIA H100 NVL", "H100-NVL"),
        ("NVIDIA-A100-SXM4-80GB", "A100-80GB"),
        ("NVIDIA-A100-80GB-PCIe", "A100-80GB"),
        ("a100_80g", "A100-80GB"),
        ("nvidia-tesla-a100", "A100-40GB"),
        ("Tesla-V100-SXM2-32GB", "V100-32GB"),
        ("V100M32", "V100-32GB"),
        ("V100M16", "V100"),
        ("NVIDIA-A10G", "A10"),
        ("NVIDIA-L40S", "L40S"),
        ("nvidia-l4", "L4"),
        ("NVIDIA-GB200", "GB200"),
        ("AMD_Instinct_MI300X_OAM", "MI300X"),
        ("NVIDIA-A100-SXM4-40GB-MIG-1g.5gb", None),
        ("RTX A4000", None),
        ("GH200", None),
        ("", None),
    ],
)
def test_models_are_known_by_the_names_in_use(written, meant):
    model = known_model(written)
    assert (model and model.name) == meant
