"""Power budgets and settings, on cases worked out by hand."""

import msgspec
import pytest

import placement
from benchmarks import zeus
from placement import InputError, Retuning, UnsupportedError
from tests.formats.public_data import public_file
from tests.support.builders import answer, job, node, racks, request, role, tasks

STEADY = {"time_limit_s": 600, "max_iterations": 300_000}
HUNGRY = [{"limit_w": 100, "speed": 0.4}, {"limit_w": 200, "speed": 0.8}, {"limit_w": 300, "speed": 1}]
FRUGAL = [{"limit_w": 100, "speed": 0.9}, {"limit_w": 200, "speed": 0.95}, {"limit_w": 300, "speed": 1}]


def tunable(name, settings, power=None, **fields):
    return job(name, role(1, 8), power={"settings": settings} | (power or {}), **fields)


def powered(*jobs, rack_w=None, options=None, **power):
    power = {"gpu_w": 300, "budget_w": {"rack": rack_w} if rack_w else {}} | power
    return racks(*jobs, power=power, options=STEADY | (options or {}))


def limits(result):
    return {each.job: each.power_limit_w for each in result.allocations}


def after(data, result):
    """The request once the answer is carried out."""
    changes = {each.job: each for each in (*result.allocations, *result.retuned)}
    data = msgspec.json.decode(msgspec.json.encode(data))
    for each in data["jobs"]:
        if change := changes.get(each["name"]):
            each["power"]["current"] = change.setting
            each["running"] = msgspec.to_builtins(getattr(change, "tasks", each.get("running")))
    return data


def test_each_rack_gets_one_hungry_job_and_gives_it_the_power():
    jobs = [tunable("h1", HUNGRY), tunable("h2", HUNGRY), tunable("f1", FRUGAL), tunable("f2", FRUGAL)]
    result = placement.solve(powered(*jobs, rack_w=3200))
    assert limits(result) == {"h1": 300, "h2": 300, "f1": 100, "f2": 100}
    assert (result.score.goodput, result.score.power_w) == (pytest.approx(2 * 8 * 1.9), 6400)
    assert (result.status, result.stopped_by) == ("optimal", "proof")


def test_even_the_first_answer_uses_the_power_of_an_idle_rack():
    options = {"time_limit_s": 0, "solver": "best_fit"}
    result = placement.solve(powered(tunable("a", HUNGRY), tunable("b", HUNGRY), rack_w=2400, options=options))
    assert limits(result) == {"a": 300, "b": 300}


@pytest.mark.parametrize(("weight", "limit_w", "efficiency"), [(0, 300, 8), (0.5, 300, 8), (0.9, 200, 6.4 / 0.7)])
def test_the_weight_trades_energy_against_time(weight, limit_w, efficiency):
    result = placement.solve(
        powered(tunable("a", HUNGRY), options={"objective": "efficiency", "energy_weight": weight})
    )
    assert limits(result) == {"a": limit_w}
    assert result.score.efficiency == pytest.approx(efficiency) == result.bound.efficiency


def test_a_name_tells_apart_settings_of_one_limit_and_the_step_follows_the_speed():
    settings = [{"name": f"batch {size}", "limit_w": 200, "speed": speed} for size, speed in ((32, 0.5), (64, 0.8))]
    result = placement.solve(powered(tunable("a", settings, training={"compute_s": 2, "bytes_per_step": 0})))
    assert [(each.setting, each.step_s) for each in result.allocations] == [("batch 64", 2.5)]


def test_a_job_goes_to_the_model_whose_settings_are_best():
    nodes = [node("old", gpu_model="V100"), node("new", gpu_model="A40")]
    for best, other in ("V100", "A40"), ("A40", "V100"):
        settings = [{"limit_w": 200, "speed": 2, "gpu_model": best}, {"limit_w": 150, "speed": 1, "gpu_model": other}]
        data = request(nodes, tunable("a", settings), power={"gpu_w": {"v100": 250, "A40": 300}}, options=STEADY)
        assert limits(placement.solve(data)) == {"a": 200}


def test_jobs_without_settings_and_used_gpus_draw_power():
    nodes = [node("n1", used={"gpu": 2}), node("n2")]
    jobs = job("rated", role(1, 4), priority=2), job("stated", role(1, 0.5), power={"draw_w": 100}), job("late")
    result = placement.solve(request(nodes, *jobs, power={"gpu_w": 300, "total_w": 2000}))
    assert result.score.power_w == 600 + 1200 + 50
    assert limits(result) == {"rated": None, "stated": None}
    [waiting] = result.unplaced
    assert (waiting.job, waiting.reason) == ("late", "power")
    assert "would draw 300 W of the cluster, which has 150 W to give" in waiting.message


def test_a_job_too_hungry_for_any_rack_never_fits_and_explain_names_the_budgets():
    data = powered(job("big", role(2, 8), within="rack"), rack_w=4000)
    [waiting] = placement.solve(data).unplaced
    assert waiting.reason == "never_fits"
    assert "would draw 4,800 W of rack 'a', which has 4,000 W to give" in waiting.message
    data = powered(job("big", role(1, 8)), rack_w=2000)
    assert "cluster.power" in placement.explain(data, "big").blocked_by


@pytest.mark.parametrize("total_w", [1000, 3000])
def test_several_roles_in_one_node_are_ruled_out_by_a_budget_above_it(total_w):
    gang = job("pair", role(1, 4), role(1, 4, name="other"), within="node")
    data = powered(gang, rack_w=1000, total_w=total_w, options={"time_limit_s": 0})
    assert placement.solve(data).unplaced[0].reason == "never_fits"


@pytest.mark.parametrize("adjustable", [False, True])
def test_only_an_adjustable_job_gives_power_back(adjustable):
    running = tunable("old", FRUGAL, {"current": 300, "adjustable": adjustable}, running=tasks("a1"))
    data = powered(running, tunable("new", HUNGRY), total_w=3000)
    result = placement.solve(data)
    assert limits(result) == ({"new": 200} if adjustable else {})
    assert result.retuned == [Retuning(job="old", setting="100W", power_limit_w=100)] * adjustable
    again = placement.solve(after(data, result))
    assert (again.allocations, again.retuned, again.score.goodput) == ([], [], result.score.goodput)


def test_an_overdrawn_budget_gets_a_warning_and_no_more_tasks():
    running = tunable("old", HUNGRY, {"current": "300W"}, running=tasks("a1"))
    result = placement.solve(powered(running, job("new"), domains=[{"path": ["a"], "budget_w": 1000}]))
    assert result.allocations[0].tasks[0].node.startswith("b")
    assert "rack 'a' is over its power budget: what runs there draws at least 2,400 W of 1,000 W" in result.warnings[0]


def test_a_repaired_job_keeps_its_setting_and_needs_power_for_its_lost_ranks():
    damaged = job("a", role(2, 8), power={"settings": HUNGRY, "current": 200}, running=tasks("a1"))
    [repaired] = placement.solve(powered(damaged, rack_w=3000)).allocations
    assert (repaired.setting, [task.node[0] for task in repaired.tasks]) == ("200W", ["a", "b"])
    assert placement.solve(powered(damaged, total_w=3000)).unplaced[0].reason == "power"


def test_the_power_that_a_starving_job_needs_is_kept_for_it():
    jobs = job("old", role(1, 8), running=tasks("a1")), job("starving", role(1, 8), waited_s=9999), job("small")
    result = placement.solve(powered(*jobs, total_w=4000))
    assert {each.job: each.reason for each in result.unplaced} == {"starving": "power", "small": "reserved"}
    assert result.reserved[0].job == "starving"


@pytest.mark.parametrize(
    ("stated", "rule"),
    [
        ({"setting": "200W"}, None),
        ({"power_limit_w": 100}, None),
        ({"setting": "300W"}, "power"),
        ({"setting": "200W", "power_limit_w": 100}, "setting"),
        ({}, "setting"),
    ],
)
def test_the_checker_holds_a_proposal_to_its_stated_setting(stated, rule):
    proposal = answer(a=tasks("a1"))
    proposal["allocations"][0] |= stated
    verdict = placement.check(powered(tunable("a", HUNGRY), rack_w=1600), proposal)
    assert [each.rule for each in verdict.violations] == [rule] * bool(rule)


def test_the_checker_refuses_a_false_shortage_and_a_retuning_that_is_not_allowed():
    proposal = {"allocations": [], "unplaced": [{"job": "a", "reason": "power"}]}
    assert placement.check(powered(tunable("a", HUNGRY), rack_w=799), proposal).valid
    assert placement.check(powered(tunable("a", HUNGRY), rack_w=800), proposal).violations[0].rule == "left_waiting"
    data = powered(tunable("a", HUNGRY, {"current": 100}, running=tasks("a1")))
    proposal = {"allocations": [], "retuned": [{"job": "a", "setting": "300W"}]}
    assert placement.check(data, proposal).violations[0].rule == "setting"


@pytest.mark.parametrize(
    ("data", "error", "path"),
    [
        (racks(tunable("a", HUNGRY)), InputError, "jobs[0].power"),
        (racks(options={"objective": "efficiency"}), InputError, "options.objective"),
        (powered(options={"energy_weight": 0.5}), InputError, "options.energy_weight"),
        (powered(budget_w={"rak": 1}), InputError, "cluster.power.budget_w.rak"),
        (powered(domains=[{"path": ["c"], "budget_w": 1}]), InputError, "cluster.power.domains[0].path"),
        (powered(gpu_w={"H100": 700}), InputError, "cluster.power.gpu_w"),
        (powered(tunable("a", HUNGRY * 2)), InputError, "jobs[0].power.settings[3].name"),
        (powered(tunable("a", HUNGRY, running=tasks("a1"))), InputError, "jobs[0].power.current"),
        (powered(tunable("a", HUNGRY, {"current": 250}, running=tasks("a1"))), InputError, "jobs[0].power.current"),
        (powered(job("a", role(1, 0.5), power={"settings": HUNGRY})), UnsupportedError, "jobs[0].power.settings"),
        (powered(job("a", preemptible=True)), UnsupportedError, "jobs[0].preemptible"),
        (powered(job("a", movable=True)), UnsupportedError, "jobs[0].movable"),
        (powered(job("a", role(max_count=2))), UnsupportedError, "jobs[0].roles"),
        (powered() | {"vacate": {"count": 1}}, UnsupportedError, "vacate"),
    ],
)
def test_what_cannot_be_obeyed_is_refused_by_its_path(data, error, path):
    with pytest.raises(error) as raised:
        placement.solve(data)
    assert raised.value.path == path


def test_a_schedule_refuses_power():
    with pytest.raises(UnsupportedError, match=r"cluster\.power"):
        placement.schedule(powered(job("a", duration_s=1)))


def test_a_setting_that_no_gpu_can_have_gets_a_warning():
    settings = [*HUNGRY, {"limit_w": 700, "speed": 2}, {"limit_w": 250, "speed": 2, "gpu_model": "H100"}]
    result = placement.solve(powered(tunable("a", settings)))
    assert limits(result) == {"a": 300}
    assert ["700 W" in result.warnings[0], "'H100'" in result.warnings[1]] == [True, True]


def test_a_request_without_power_gets_an_answer_without_it():
    assert not {"retuned", "setting", "power_w"} & set(
        msgspec.json.encode(placement.solve(racks(job("a")))).decode().split('"')
    )


@pytest.mark.parametrize("model", zeus.RATED_W)
def test_on_zeus_measurements_the_settings_equal_exhaustive_search(model):
    assert all(zeus.lone_choices(public_file("zeus"), model))
    assert all(zeus.rack_choices(public_file("zeus"), model, **STEADY))


def test_on_zeus_measurements_goodput_beats_capping_every_job_alike():
    workloads = list(zeus.measured_settings(public_file("zeus"), "a40").values())
    result, alike = zeus.under_cap("a40", workloads, 0.4, seed=0, racks=2, **STEADY)
    assert not result.unplaced
    assert result.score.goodput > max(alike)
