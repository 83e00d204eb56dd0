import json
from pathlib import Path

import pytest
import yaml

import placement
from benchmarks.calibration import predictions, split_fits
from placement.calibration.accuracy import accuracy, rank_correlation
from placement.formats.files import File
from placement.formats.step_times import read_step_times
from placement.models.calibration import Prediction
from placement.models.request import MeasuredStep
from tests.cli.running import run
from tests.formats.public_data import public_file
from tests.support.builders import job, node, request, role

EXAMPLE = Path(__file__).parents[2] / "instances" / "calibration" / "steps.csv"
LAYOUTS = [[1], [2], [4], [1, 1], [2, 2], [4, 1], [4, 4], [1, 1, 1], [4, 2, 2], [4, 4, 4], [2, 2, 2, 2], [4, 4, 4, 4]]


def by_hand(gpus, compute_s=0.5):
    """A ring of 5 GB on uplinks of 25 GB/s, with 10 ms for each node and 2 ms for each GPU."""
    count = sum(gpus)
    return compute_s + 0.01 * len(gpus) + 0.002 * count + (len(gpus) > 1) * 2 * (count - 1) / count * 5 / 25


def runs(step_s=by_hand, layouts=LAYOUTS, **fields):
    return [{"gpus_per_node": gpus, "step_s": step_s(gpus), **fields} for gpus in layouts]


def calibrate(measurements, **fields):
    return placement.calibrate({"measurements": measurements, "node_gbps": 200} | fields)


def test_exact_runs_give_back_their_terms():
    fit = calibrate(runs())
    assert fit.training == placement.Training(
        compute_s=0.5, bytes_per_step=5 * 10**9, node_overhead_s=0.01, worker_overhead_s=0.002
    )
    assert fit.held_out.p90_error < 1e-9
    assert fit.held_out.rank_correlation == pytest.approx(1)


def test_all_to_all_beside_gpu_links():
    def step_s(gpus):
        whole = sum(gpus)
        return 0.3 + max((whole - 1) / whole * 2 / 100, *(own * (whole - own) / whole * 2 / 25 for own in gpus))

    fit = calibrate(runs(step_s), pattern="all_to_all", gpu_gbps=800)
    assert fit.training == placement.Training(compute_s=0.3, bytes_per_step=2 * 10**9, pattern="all_to_all")


def test_gpu_models_get_speeds():
    fast = runs(lambda gpus: by_hand(gpus, 0.2), gpu_model="H100")
    training = calibrate(runs(gpu_model="A100") + fast).training
    assert (training.compute_s, training.speed) == (0.5, {"A100": 1, "H100": 2.5})


def test_larger_tasks_have_a_larger_overhead_each():
    even = [gpus for gpus in LAYOUTS if 1 not in gpus]
    assert calibrate(runs(layouts=even), gpus_per_task=2).training.worker_overhead_s == 0.004


def test_a_known_size_fits_the_overlap():
    training = calibrate(runs(), bytes_per_step="20G").training
    assert (training.bytes_per_step, training.overlap) == ("20G", 0.75)
    too_small = calibrate(runs(), bytes_per_step="1G")
    assert too_small.training.bytes_per_step == 5 * 10**9
    assert "fitted size is kept" in too_small.notes[-1]


def test_an_odd_run_is_judged_unseen_and_hardly_moves_the_fit():
    odd = runs(lambda gpus: 2 * by_hand(gpus), [[3, 2], [2, 3]])
    fit = calibrate(runs() + odd)
    errors = [each.error for each in fit.predictions if sorted(each.run.gpus_per_node) == [2, 3]]
    assert errors == pytest.approx([-0.5, -0.5], abs=1e-9)
    assert fit.training.bytes_per_step == pytest.approx(5e9, rel=0.05)


def test_no_term_is_negative_and_shrinking_steps_are_noted():
    fit = calibrate(runs(lambda gpus: 1 / sum(gpus)))
    assert fit.training.bytes_per_step == fit.training.worker_overhead_s == 0
    assert "`throughput`" in fit.notes[-1]


def test_what_the_runs_cannot_show_is_noted():
    assert "No run spans nodes" in str(calibrate(runs(layouts=LAYOUTS[:3])).notes)
    assert "No run is on one node" in str(calibrate(runs(layouts=LAYOUTS[3:])).notes)
    assert "100 Gb/s" in str(calibrate(runs(), node_gbps=None).notes)


def test_accuracy_by_hand():
    pairs = [(1, 1.1), (2, 1.6), (4, 4), (5, 4)]
    found = accuracy([Prediction(MeasuredStep(gpus_per_node=[1], step_s=real), said) for real, said in pairs])
    assert (found.median_error, found.p90_error) == pytest.approx((0.15, 0.2))
    assert found.rank_correlation == pytest.approx(4.5 / (5 * 4.5) ** 0.5)
    assert rank_correlation([1, 2], [3, 3]) is None


@pytest.mark.parametrize(
    ("fields", "path"),
    [
        ({"measurements": runs(layouts=[[1, 2], [2, 1], [4]])}, "measurements"),
        ({"test": runs(layouts=[[3], [1, 4]])}, "test[1]"),
        ({"gpus_per_task": 2}, "gpus_per_task"),
        ({"pattern": "parameter_server"}, "pattern"),
        ({"bytes_per_step": "lots"}, "bytes_per_step"),
        ({"measurements": runs(layouts=[[1], [2], [1000] * 1000])}, "measurements"),
    ],
)
def test_bad_input_is_named(fields, path):
    with pytest.raises(placement.InputError) as caught:
        placement.calibrate({"measurements": runs()} | fields)
    assert caught.value.path == path


def solved_step_s(training, nodes):
    pasted = job("j", role(4 * nodes), training=training)
    cluster = request([node(f"n[1-{nodes}]", 4)], pasted, network={"uplink_gbps": {"node": 200}})
    return placement.solve(cluster).allocations[0].step_s


def test_the_printed_block_gives_the_measured_time_when_pasted():
    table = "gpus_per_node,step_s\n" + "".join(f"{'+'.join(map(str, gpus))},{by_hand(gpus)}\n" for gpus in LAYOUTS)
    printed = run("calibrate", "-", "--node-gbps", 200, stdin=table.encode()).stdout
    assert "median error 0.0%" in printed
    assert solved_step_s(yaml.safe_load(printed)["training"], 5) == pytest.approx(by_hand([4] * 5))


def test_the_table_overrides_the_fit_where_it_has_a_run():
    training = yaml.safe_load(run("calibrate", EXAMPLE, "--node-gbps", 200, "--table").stdout)["training"]
    measured = {tuple(each.gpus_per_node): each.step_s for each in read_step_times(File.at(EXAMPLE)).by_batch[None]}
    assert solved_step_s(training, 3) == pytest.approx(measured[4, 4, 4])


def test_each_batch_size_gets_a_block():
    rows = [f"{batch},{gpus},{batch * step_s}" for batch in (2, 1) for gpus, step_s in [(1, 1), (2, 1), (11, 2)]]
    table = "\n".join(["local_bsz,placement,step_time", *rows, "9,1,9"]).encode()
    result = run("calibrate", "-", "--json", stdin=table)
    blocks = map(json.loads, result.stdout.splitlines())
    assert [(each["batch"], each["training"]["compute_s"]) for each in blocks] == [(1, 1), (2, 2)]
    assert "too few placements get no block: 9" in result.stderr
    assert "Use one of 1, 2, 9" in run("calibrate", "-", "--batch", 3, stdin=table).stderr


def test_a_fifth_of_polluxs_placements_predicts_the_rest():
    jobs = read_step_times(File.at(public_file("pollux/traces/imagenet/placements.csv"))).by_batch.values()
    assert accuracy(predictions(split_fits(list(jobs), seed=0))).median_error < 0.05
