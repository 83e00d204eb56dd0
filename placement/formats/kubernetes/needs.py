"""What a pod takes of its node, as the scheduler and the kubelet count it."""

from collections import Counter
from functools import lru_cache

import msgspec

from placement.formats.kubernetes.objects import Container, Pod, Quantities, Resources
from placement.models.quantities import thousandths
from placement.models.resolved import WHOLE

POD_SLOTS = "pods"

Needs = tuple[tuple[str, int], ...]
"""Thousandths by resource, under the names that Kubernetes uses."""
_Stated = tuple[list[Container], list[Container], Resources, Quantities, list[Container]]


def needs_of(pod: Pod) -> Needs:
    """Raises `InputError` for a quantity that cannot be used."""
    spec, statuses = pod.spec, pod.status.container_statuses + pod.status.init_container_statuses
    return _needs(msgspec.json.encode((spec.containers, spec.init_containers, spec.resources, spec.overhead, statuses)))


@lru_cache(maxsize=8192)
def _needs(stated: bytes) -> Needs:
    containers, init_containers, whole_pod, overhead, statuses = msgspec.json.decode(stated, type=_Stated)
    status_of = {status.name: status for status in statuses}

    def taken(container: Container) -> Counter[str]:
        # A limit without a request is the request. During a resize, the larger of old and new counts.
        status = status_of.get(container.name, Container())
        asked = _amounts(container.resources.limits | container.resources.requests)
        return asked | _amounts(status.resources.requests) | _amounts(status.allocated_resources)

    sidecars: Counter[str] = Counter()
    starting: Counter[str] = Counter()
    for container in init_containers:
        if container.restart_policy == "Always":
            sidecars += taken(container)
        else:
            starting |= sidecars + taken(container)
    total = sum(map(taken, containers), sidecars) | starting
    total = Counter({**_amounts(whole_pod.limits), **total, **_amounts(whole_pod.requests)})
    return tuple(sorted((total + _amounts(overhead) + Counter({POD_SLOTS: WHOLE})).items()))


def _amounts(quantities: Quantities) -> Counter[str]:
    return Counter({name: thousandths(quantity) for name, quantity in quantities.items()})
