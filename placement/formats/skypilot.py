"""SkyPilot's catalogue: one `CLOUD/vms.csv` for each cloud, with a row for each machine type and zone."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from msgspec import to_builtins
from msgspec.structs import replace

from placement.formats.files import File
from placement.formats.table import Row, read_table
from placement.models.errors import InputError
from placement.models.plans.cloud import CloudOffer

_COLUMNS = ("instancetype", "acceleratorname", "acceleratorcount", "vcpus", "memorygib", "region", "price")
_PRICES = ("price_per_hour", "spot_price_per_hour")

# Google prices a GPU apart from the machine that it needs. The machine types here are sold only with their GPUs.
_HOSTS = {
    **{("A100", count): f"a2-highgpu-{count}g" for count in (1, 2, 4, 8)},
    ("A100", 16): "a2-megagpu-16g",
    **{("A100-80GB", count): f"a2-ultragpu-{count}g" for count in (1, 2, 4, 8)},
    **{("L4", count): f"g2-standard-{cpus}" for count, cpus in ((1, 4), (2, 24), (4, 48), (8, 96))},
    **{("H100", count): f"a3-highgpu-{count}g" for count in (1, 2, 4, 8)},
    ("H100-MEGA", 8): "a3-megagpu-8g",
    ("H200", 8): "a3-ultragpu-8g",
    ("B200", 8): "a4-highgpu-8g",
}
_HOST_FAMILIES = ("a2-", "a3-", "a4-", "g2-")
_ON_A_GENERAL_HOST, _GENERAL_HOST = ("K80", "P4", "P100", "T4", "V100"), "n1-highmem-8"


def with_offers(files: Sequence[File], request: dict[str, Any]) -> dict[str, Any]:
    """The `cloud` request with the catalogues' offers after its own."""
    own = request.get("offers") or []
    added = [to_builtins(offer) for file in files for offer in read_catalogue(file)]
    return {**request, "offers": own + added} if isinstance(own, list) else request


def read_catalogue(file: File) -> list[CloudOffer]:
    """For each machine type and region, its cheapest zone on demand and on spot. A price of 0 means not for sale.

    The cloud is named by a `Cloud` column, by the folder of a file called `vms.csv`, or else by the file's name.
    """
    rows = read_table(file, _COLUMNS)
    path = Path(file.name)
    cloud = path.absolute().parent.name if path.stem.casefold() == "vms" else path.stem
    machines = [_offer(row, cloud) for row in rows if row.optional("instancetype")]
    if accelerators := [_offer(row, cloud) for row in rows if not row.optional("instancetype")]:
        hosted = list(_hosted(accelerators, machines))
        machines = [each for each in machines if each.gpus or not each.instance.startswith(_HOST_FAMILIES)] + hosted
    cheapest: dict[tuple[object, ...], CloudOffer] = {}
    for offer in machines:
        for field in _PRICES:
            if price := getattr(offer, field):
                key = field, offer.cloud, offer.region, offer.instance, offer.gpu_model, offer.gpus
                if key not in cheapest or price < getattr(cheapest[key], field):
                    cheapest[key] = offer
    if not cheapest:
        raise InputError(file.name, "has no row with a price", "Fill in Price or SpotPrice")
    return list(dict.fromkeys(cheapest.values()))


def _offer(row: Row, cloud: str) -> CloudOffer:
    def number(column: str) -> float:
        return row.number(column) if row.optional(column) else 0.0

    model = row.optional("acceleratorname")
    return CloudOffer(
        cloud=row.optional("cloud") or cloud,
        region=row.text("region"),
        zone=row.optional("availabilityzone") or None,
        instance=row.optional("instancetype") or model or row.text("instancetype"),
        price_per_hour=number("price") or None,
        spot_price_per_hour=number("spotprice") or None,
        gpu_model=model or None,
        gpus=row.number("acceleratorcount") if model else None,
        cpus=number("vcpus"),
        memory=round(number("memorygib") * 2**30),
    )


def _hosted(accelerators: list[CloudOffer], machines: list[CloudOffer]) -> Iterator[CloudOffer]:
    """Each with its host and their joint prices. One without a known host is left out: it would look too cheap."""
    hosts = {(each.cloud, each.region, each.zone, each.instance): each for each in machines}
    for gpus in accelerators:
        model = gpus.instance.upper()
        name = _GENERAL_HOST if model in _ON_A_GENERAL_HOST else _HOSTS.get((model, int(gpus.gpus or 0)), "")
        if model.startswith("TPU-"):
            yield gpus  # its price includes its host
        elif host := hosts.get((gpus.cloud, gpus.region, gpus.zone, name)):
            parts = {field: (getattr(host, field), getattr(gpus, field)) for field in _PRICES}
            prices = {field: sum(pair) if all(pair) else None for field, pair in parts.items()}
            yield replace(host, gpu_model=gpus.gpu_model, gpus=gpus.gpus, **prices)
