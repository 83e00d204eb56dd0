"""Kueue's topology annotations, which hold for one pod set: the pods of one template."""

from collections import Counter
from typing import NamedTuple

import msgspec

from placement.formats.kubernetes.gangs import JOB_SET, KUEUE, number, role_of, stated
from placement.formats.kubernetes.objects import Pod
from placement.models.errors import InputError
from placement.models.wording import show

_CONSTRAINTS = KUEUE + "podset-slice-required-topology-constraints"


class _Slice(msgspec.Struct):
    topology: str
    size: int


class Topology(NamedTuple):
    """Domains are named by label keys."""

    pod_set: str = ""
    required: str = ""
    preferred: str = ""
    slices: tuple[tuple[int, str], ...] = ()
    sliced_role: str = ""


NO_TOPOLOGY = Topology()


def topology_of(pod: Pod, role_sizes: Counter[str]) -> Topology:
    """Raises `InputError` for an annotation that cannot be read."""
    annotations = pod.metadata.annotations
    if not annotations:
        return NO_TOPOLOGY
    required, preferred = (annotations.get(f"{KUEUE}podset-{how}-topology", "") for how in ("required", "preferred"))
    slices = _slices(pod, role_sizes)
    pod_set = annotations.get(KUEUE + "podset-group-name") or role_of(pod)
    return Topology(pod_set if required else "", required, preferred, slices, role_of(pod) if slices else "")


def _slices(pod: Pod, role_sizes: Counter[str]) -> tuple[tuple[int, str], ...]:
    annotations = pod.metadata.annotations
    if _CONSTRAINTS in annotations:
        try:
            slices = msgspec.json.decode(annotations[_CONSTRAINTS], type=list[_Slice])
        except msgspec.DecodeError as error:
            raise InputError(_CONSTRAINTS, str(error), 'Write it like [{"topology": "rack", "size": 4}]') from None
        return tuple((each.size, each.topology) for each in slices)
    if not (key := annotations.get(KUEUE + "podset-slice-required-topology")):
        return ()
    text = annotations.get(KUEUE + "podset-slice-size", "")
    if not text and (jobs := number(stated(pod, JOB_SET + "replicatedjob-replicas"))):
        # In a JobSet, a slice is by default one Job.
        return ((role_sizes[role_of(pod)] // jobs, key),)
    if not (size := number(text)):
        raise InputError(KUEUE + "podset-slice-size", f"{show(text)} is not a number of pods", "Write one, such as 4")
    return ((size, key),)
