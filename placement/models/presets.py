"""Published facts about common language models and GPU systems, so that a request need not state them."""

from typing import NamedTuple, TypeVar

from msgspec.structs import replace

from placement.models.errors import InputError
from placement.models.request import Network, Transformer
from placement.models.resolved import NODE
from placement.models.wording import show, suggest

_Preset = TypeVar("_Preset")


def _dense(parameters: float, layers: int, hidden: int, sequence: int) -> Transformer:
    return Transformer(parameters=parameters, layers=layers, hidden=hidden, sequence=sequence)


TRANSFORMERS = {
    "gpt3-175b": _dense(175e9, 96, 12_288, 2048),
    "llama2-7b": _dense(6.74e9, 32, 4096, 4096),
    "llama2-13b": _dense(13.0e9, 40, 5120, 4096),
    "llama2-70b": _dense(69.0e9, 80, 8192, 4096),
    "llama3-8b": _dense(8.03e9, 32, 4096, 8192),
    "llama3-70b": _dense(70.6e9, 80, 8192, 8192),
    "llama3-405b": _dense(405e9, 126, 16_384, 8192),
    "mixtral-8x7b": replace(_dense(46.7e9, 32, 4096, 4096), expert_parameters=45.1e9, experts=8, active_experts=2),
    "deepseek-v3": replace(_dense(671e9, 61, 7168, 4096), expert_parameters=654e9, experts=256, active_experts=8),
}


class System(NamedTuple):
    """Speeds in gigabits a second, each direction."""

    gpu_gbps: float
    node_gbps: float
    port_gbps: float
    nvlink_label: str | None = None


SYSTEMS = {
    "dgx-a100": System(2400, 1600, 200),
    "dgx-h100": System(3600, 3200, 400),
    "dgx-h200": System(3600, 3200, 400),
    "dgx-b200": System(7200, 3200, 400),
    "dgx-b300": System(7200, 6400, 800),
    "gb200-nvl72": System(7200, 1600, 400, "nvidia.com/gpu.clique"),
    "aws-p4d": System(2400, 400, 100),
    "gcp-a3-high": System(3600, 800, 200),
}
_USUAL_PORT_GBPS = 400.0


def preset(table: dict[str, _Preset], name: str, path: str) -> _Preset:
    """In any letter case, and with any dashes, dots or spaces. Raises `InputError` at `path`."""
    for known, found in table.items():
        if list(filter(str.isalnum, known)) == list(filter(str.isalnum, name.casefold())):
            return found
    raise InputError(path, f"unknown preset {show(name)}", suggest(name, table, f"Use one of {', '.join(table)}"), name)


def with_system(network: Network) -> Network:
    """With its system's speeds wherever it states none. Raises `InputError`."""
    if network.system is not None:
        system = preset(SYSTEMS, network.system, "cluster.network.system")
        network = replace(
            network,
            gpu_gbps=network.gpu_gbps or system.gpu_gbps,
            uplink_gbps={NODE: system.node_gbps} | network.uplink_gbps,
            port_gbps=network.port_gbps or system.port_gbps,
            nvlink_label=network.nvlink_label or system.nvlink_label,
        )
    return replace(network, port_gbps=network.port_gbps or _USUAL_PORT_GBPS)
