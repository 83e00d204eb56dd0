import pytest

from placement.formats.files import File
from placement.formats.gavel import read_gavel
from placement.formats.openb import read_openb_trace
from placement.formats.philly import read_philly
from placement.formats.pollux import read_pollux
from placement.models.errors import InputError
from placement.models.reference import step_times
from placement.models.timed import resolve_timed
from placement.models.variants import Variant, as_jobs
from tests.formats import samples
from tests.formats.public_data import public_file

PODS = """name,cpu_milli,memory_mib,num_gpu,gpu_milli,creation_time,deletion_time,scheduled_time
ran,1000,1024,1,500,10,100,30
pending,1000,1024,1,500,20,90,
"""


def file(text):
    return File("trace", text.encode())


def gavel(text=samples.GAVEL, throughputs=samples.THROUGHPUTS):
    return read_gavel(file(text), file(throughputs))


@pytest.fixture
def pollux(tmp_path):
    (tmp_path / "net").mkdir()
    for name, text in samples.APPLICATION.items():
        (tmp_path / "net" / name).write_text(text)
    return lambda text=samples.WORKLOAD: read_pollux(file(text), tmp_path)


def seconds_alone(trace, job, nodes):
    timed = resolve_timed(trace.request)
    alone = as_jobs(timed, [Variant(job, (len(nodes),))])
    work_per_step = len(nodes) * alone.profiles[alone.profile_of[0]].compute_s
    return timed.courses[job].work / work_per_step * step_times(alone, {0: nodes})[0]


def test_philly_counts_from_the_first_arrival_and_takes_whole_nodes():
    jobs = read_philly(file(samples.PHILLY)).request.jobs
    assert [(job.arrival_s, job.duration_s) for job in jobs] == [(115, 66.5), (0, 2951), (86400, 10)]
    assert [(job.roles[0].count, job.roles[0].resources["gpu"]) for job in jobs] == [(1, 1), (3, 4), (2, 8)]


def test_philly_may_be_saved_with_semicolons_and_decimal_commas():
    assert read_philly(file(samples.PHILLY.replace(",", ";").replace("66.5", "66,5"))) == read_philly(
        file(samples.PHILLY)
    )


def test_a_point_that_may_separate_thousands_is_refused():
    with pytest.raises(InputError, match="two ways"):
        read_philly(file(samples.PHILLY.replace(",", ";").replace("2951", "2.951")))


def test_gavel_jobs_run_as_measured():
    trace, v100, other_v100, k80 = gavel(), 0, 1, 10
    assert seconds_alone(trace, 0, [v100]) == pytest.approx(100)
    assert seconds_alone(trace, 0, [k80]) == pytest.approx(500)
    assert seconds_alone(trace, 1, [v100] * 2) == pytest.approx(150)
    assert seconds_alone(trace, 1, [v100, other_v100]) == pytest.approx(375)
    assert trace.request.jobs[1].roles[0].gpu_models == ["v100"]
    assert seconds_alone(trace, 2, [v100] * 4) == pytest.approx(150), "twice the rate of the largest size measured"


def test_pollux_jobs_run_as_measured(pollux):
    trace = pollux()
    assert (trace.asked, trace.request.jobs[0].roles[0].sizes) == ([4], [1, 4, 8])
    assert seconds_alone(trace, 0, [0]) == pytest.approx(100 * (0.9 + 0.8)), "two passes, one synchronisation"
    assert seconds_alone(trace, 0, [0] * 4) == pytest.approx(100 * 0.6), "between two measured batches"
    assert seconds_alone(trace, 0, [0, 0, 1, 1]) == pytest.approx(100 * 0.7)
    assert seconds_alone(trace, 0, [0] * 4 + [1] * 4) == pytest.approx(100 * 0.5)


def test_openb_pods_run_for_as_long_as_they_did():
    jobs = read_openb_trace(file(samples.NODES), file(PODS)).request.jobs
    assert [(job.name, job.arrival_s, job.duration_s) for job in jobs] == [("ran", 10, 70)]


@pytest.mark.parametrize(
    ("kind", "old", "new", "place"),
    [
        ("philly", "2951", "soon", "line 3, column duration"),
        ("philly", "2951", '"2,951"', "line 3, column duration"),
        ("philly", "2951", "0", "line 3, column duration"),
        ("philly", "2017-10-10", "10/10/2017", "line 4, column timestamp"),
        ("gavel", "\t6.500000", "", "line 2"),
        ("gavel", "6.500000", "-6", "line 2, column arrival"),
        ("gavel", "Net", "Nut", "line 1, column job_type"),
        ("pollux", "net", "../net", "line 2, column application"),
        ("pollux", "64", "65", "line 2, column batch_size"),
        ("openb", "100,30", "30,30", "line 2, column deletion_time"),
    ],
)
def test_a_malformed_row_is_named(pollux, kind, old, new, place):
    text, reader = {
        "philly": (samples.PHILLY, lambda text: read_philly(file(text))),
        "gavel": (samples.GAVEL, gavel),
        "pollux": (samples.WORKLOAD, pollux),
        "openb": (PODS, lambda text: read_openb_trace(file(samples.NODES), file(text))),
    }[kind]
    with pytest.raises(InputError) as error:
        reader(text.replace(old, new))
    assert error.value.path == f"trace, {place}"


@pytest.mark.parametrize("throughputs", ["[]", samples.GAVEL, '{"v100": {"Net": {"null": 1}}}'])
def test_other_files_are_not_taken_for_throughputs(throughputs):
    with pytest.raises(InputError, match="simulation_throughputs"):
        gavel(throughputs=throughputs)


def test_the_public_traces_are_read():
    workload = File.at(public_file("pollux/workloads/workload-1.csv"))
    assert len(resolve_timed(read_pollux(workload, public_file("pollux/traces")).request).jobs) == 160
    files = "gavel/traces/msr-seed0/0e4a51.trace", "gavel/simulation_throughputs.json"
    assert len(resolve_timed(read_gavel(*(File.at(public_file(name)) for name in files)).request).jobs) == 1181
