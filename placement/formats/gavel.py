"""Gavel's traces and measured throughputs (stanford-futuredata/gavel; Narayanan et al., OSDI 2020)."""

import re
from collections import defaultdict
from functools import cache

import msgspec

from placement.formats.files import File
from placement.formats.table import read_headless
from placement.formats.trace import RESTART_S, Trace
from placement.models.errors import InputError
from placement.models.request import Cluster, Job, Network, Node, Request, Role, Training
from placement.models.speed import BYTES_PER_GIGABIT, times_sent

_COLUMNS = ("job_type", "command", "steps_flag", "needs_data", "steps", "arrival", "gpus")
_KEY = re.compile(r"\('(.+)', ([1-9][0-9]{0,5})\)")
_SPREAD = "_unconsolidated"
_NODE_GBPS = 10
_CLUSTER = Cluster(
    nodes=[
        Node(name=f"{model.lower()}-{names}", resources={"gpu": gpus}, gpu_model=model)
        for model in ("V100", "P100", "K80")
        for names, gpus in (("[1-4]", 8), ("5", 4))
    ],
    network=Network(uplink_gbps={"node": _NODE_GBPS}),
)

_Rates = dict[int, dict[str, float]]
"""Steps a second, by GPUs and then by model."""


class _Measurement(msgspec.Struct):
    alone: float = msgspec.field(name="null")


def read_gavel(trace: File, throughputs: File) -> Trace:
    """Jobs are named for their lines, keep their size, and may be paused."""
    measured = _read_throughputs(throughputs)

    @cache
    def described(kind: str, gpus: int) -> tuple[Role, Training]:
        training = _training(measured[kind], gpus)
        return Role(count=gpus, resources={"gpu": 1}, gpu_models=list(training.speed)), training

    jobs = []
    for row in read_headless(trace, _COLUMNS):
        if (kind := row.text("job_type").casefold()) not in measured:
            problem = f"{row.text('job_type')!r} has no throughput in {throughputs.name}"
            raise row.error("job_type", problem, "Spell it as that file does")
        role, training = described(kind, row.whole("gpus", least=1))
        job = Job(
            name=f"line-{row.line}",
            roles=[role],
            training=training,
            steps=row.whole("steps", least=1),
            arrival_s=row.number("arrival"),
            preemptible=True,
            restart_s=RESTART_S,
        )
        jobs.append(job)
    return Trace(Request(cluster=_CLUSTER, jobs=jobs))


def _read_throughputs(file: File) -> dict[str, _Rates]:
    """By job type. A size is listed only if it runs on some model."""
    remedy = "Name Gavel's simulation_throughputs.json, after the trace"
    try:
        by_model = msgspec.json.decode(file.text(), type=dict[str, dict[str, _Measurement]])
    except msgspec.DecodeError as error:
        raise InputError(file.name, f"is not a table of throughputs ({error})", remedy) from None
    measured: dict[str, _Rates] = defaultdict(lambda: defaultdict(dict))
    for model, jobs in by_model.items():
        for key, measurement in jobs.items():
            if not (match := _KEY.fullmatch(key)):
                raise InputError(file.name, f"{key!r} is not a job type and a size, like ('A3C', 1)", remedy)
            rates = by_model.get(model.removesuffix(_SPREAD), {})
            if measurement.alone > 0 and key in rates and rates[key].alone > 0:
                measured[match[1].casefold()][int(match[2])][model] = measurement.alone
    return measured


def _training(rates: _Rates, gpus: int) -> Training:
    """A size that was not measured does as much per GPU as the nearest smaller one.

    A job sends just enough that, on its fastest model, leaving one node costs what Gavel measured.
    """
    nearest = max((size for size in rates if size <= gpus), default=min(rates))
    scaled = {model: rate * gpus / nearest for model, rate in rates[nearest].items()}
    together = {model: rate for model, rate in scaled.items() if not model.endswith(_SPREAD)}
    fastest = max(together, key=together.__getitem__)
    compute_s = 1 / together[fastest]
    delay_s = max(1 / scaled.get(fastest + _SPREAD, together[fastest]) - compute_s, 0)
    sent = times_sent("ring", (1, 1, 0), (gpus, gpus, 0), 1)
    return Training(
        compute_s=compute_s,
        bytes_per_step=round(delay_s * _NODE_GBPS * BYTES_PER_GIGABIT / sent) if sent else 0,
        speed={model: rate * compute_s for model, rate in together.items()},
    )
