"""Fits a job's `training` block to measured step times, and judges it on placements that the fit did not see."""

from collections import defaultdict
from collections.abc import Iterator
from statistics import median

from msgspec.structs import replace

from placement.calibration.accuracy import accuracy, rank_correlation
from placement.calibration.fitting import Fitter, rounded
from placement.calibration.modelling import Place, Testbed, place_of
from placement.models.calibration import USUAL_NODE_GBPS, Calibration, CalibrationRequest, Prediction
from placement.models.decoding import Source, read
from placement.models.errors import InputError
from placement.models.limits import MAX_GPUS_PER_NODE, MAX_MEASURED_GPUS, MAX_SIZES, require_at_most
from placement.models.quantities import in_bytes
from placement.models.request import MeasuredStep, Network, Quantity, Training
from placement.models.resolved import NODE
from placement.models.wording import show

FEWEST_PLACEMENTS = 3
_FOLDS = 5


def calibrate(source: Source) -> Calibration:
    """Raises `InputError`."""
    request = read(source, CalibrationRequest)
    runs, places = request.measurements, sorted(set(map(place_of, request.measurements)))
    _require_usable(request, set(places))
    network = Network(gpu_gbps=request.gpu_gbps, uplink_gbps={NODE: request.node_gbps or USUAL_NODE_GBPS})
    testbed = Testbed(network, request.gpus_per_task or 1)
    fitter = Fitter(places, request.pattern, testbed)
    training = fitter.fit(runs)
    notes = list(_doubts(request, training))
    if request.test:
        predictions = _predictions(training, testbed, request.test)
    else:
        predictions = []
        for left_out in (set(places[fold::_FOLDS]) for fold in range(min(_FOLDS, len(places)))):
            without = fitter.fit([run for run in runs if place_of(run) not in left_out])
            predictions += _predictions(without, testbed, [run for run in runs if place_of(run) in left_out])
    if request.bytes_per_step is not None:
        training = _with_known_bytes(training, request.bytes_per_step, notes)
    return Calibration(
        training=_with_table(training, runs) if request.table else training,
        network=network,
        placements=len(places),
        held_out=accuracy(predictions),
        predictions=predictions,
        notes=notes,
    )


def _require_usable(request: CalibrationRequest, places: set[Place]) -> None:
    if len(places) < FEWEST_PLACEMENTS:
        remedy = f"Measure at least {FEWEST_PLACEMENTS}, on one node and across nodes"
        raise InputError("measurements", f"{len(places)} distinct placements are too few", remedy)
    for path, own in (("measurements", places), ("test", set(map(place_of, request.test)))):
        require_at_most(MAX_MEASURED_GPUS, sum(sum(place.gpus) for place in own), "GPUs in distinct placements", path)
        require_at_most(MAX_GPUS_PER_NODE, max((place.gpus[0] for place in own), default=0), "GPUs on one node", path)
        if odd := [gpus for place in own for gpus in place.gpus if gpus % (request.gpus_per_task or 1)]:
            problem = f"a node with {min(odd)} GPUs cannot hold tasks of {request.gpus_per_task}"
            raise InputError("gpus_per_task", problem, "Give a number that divides every node's", request.gpus_per_task)
    for position, run in enumerate(request.test):
        if place_of(run) in places:
            problem = f"the placement {show(run.gpus_per_node)} is fitted too, in some order"
            raise InputError(f"test[{position}]", problem, "Keep each placement on one side", run.gpus_per_node)


def _predictions(training: Training, testbed: Testbed, runs: list[MeasuredStep]) -> list[Prediction]:
    times_s = testbed.step_s(training, set(map(place_of, runs)))
    return [Prediction(run, times_s[place_of(run)]) for run in runs]


def _doubts(request: CalibrationRequest, training: Training) -> Iterator[str]:
    runs = request.measurements
    spanning = {len(run.gpus_per_node) > 1 for run in runs}
    if request.node_gbps is None and True in spanning:
        yield (
            f"The runs are taken to have had node uplinks of {USUAL_NODE_GBPS:g} Gb/s. If your cluster states another"
            " speed, give it as node_gbps (--node-gbps), or bytes_per_step is wrong by their ratio."
        )
    if request.gpus_per_task is None and training.worker_overhead_s:
        yield "worker_overhead_s is for tasks of one GPU. If yours have more, give gpus_per_task (--gpus-per-task)."
    if False not in spanning:
        yield "No run is on one node, so computing cannot be told from sending. Measure one."
    if True not in spanning:
        yield "No run spans nodes, so the cost of crossing them is unknown. Measure one."
    for model in {place_of(run).model for run in runs}:
        own = [run for run in runs if place_of(run).model == model]
        trend = rank_correlation([sum(run.gpus_per_node) for run in own], [run.step_s for run in own])
        if trend is not None and trend < -0.5:
            yield (
                "Steps get shorter with more GPUs, as when they share one batch. The fit assumes that each GPU brings"
                " its own: state such a job's speed with `throughput`."
            )
            break


def _with_known_bytes(training: Training, known: Quantity, notes: list[str]) -> Training:
    """The same step times for the job alone. But hidden traffic loads links too, which slows its neighbours."""
    size, exposed = in_bytes(known, "bytes_per_step"), float(training.bytes_per_step or 0)
    if exposed < size:
        return replace(training, bytes_per_step=known, overlap=round(1 - exposed / size, 6))
    notes.append(f"The runs lose more time than sending {known} takes at these speeds, so the fitted size is kept.")
    return training


def _with_table(training: Training, runs: list[MeasuredStep]) -> Training:
    times_s = defaultdict(list)
    for run in runs:
        times_s[place_of(run)].append(run.step_s)
    table = [
        MeasuredStep(gpus_per_node=list(place.gpus), step_s=rounded(median(times)), gpu_model=place.model or None)
        for place, times in sorted(times_s.items())
    ]
    require_at_most(MAX_SIZES, len(table), "placements in a table", "table")
    return replace(training, measured=table)
