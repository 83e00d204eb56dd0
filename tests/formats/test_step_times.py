import pytest

from placement import InputError
from placement.formats.files import File
from placement.formats.step_times import read_step_times


def read(text):
    return read_step_times(File("steps.csv", text.encode()))


@pytest.mark.parametrize(
    ("text", "gpus"),
    [
        ("placement,step_time,sync_time\n442,0.25,0.1", [4, 4, 2]),
        ("Runs of May\n\nGPUs per node;Step time (ms)\n4 + 4 + 2;250\n;\n", [4, 4, 2]),
        ('placement,step_s\n"[16, 4]",0.25', [16, 4]),
        ("placement,step_s\n12.0,0.25", [1, 2]),
        ("gpus_per_node;step_s\n16;0,25", [16]),
        ("nodes,gpus_per_node,step_s\n3,8,0.25", [8, 8, 8]),
        ("gpus,gpus_per_node,step_s\n16,8,0.25", [8, 8]),
        ("num_nodes,num_replicas,step_time\n3,8,0.25", [3, 3, 2]),
    ],
)
def test_ways_to_write_a_run(text, gpus):
    (run,) = read(text).by_batch[None]
    assert (run.gpus_per_node, run.step_s) == (gpus, 0.25)


def test_digits_and_unread_columns_are_noted():
    assert [note.split(": ")[1] for note in read("placement,model,step_s\n16,bert,1").notes] == [
        "16 is 1+6 GPUs.",
        "model.",
    ]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("placement,step_s\n2x8,1", "line 2, column placement: '2x8' is not a placement"),
        ('placement,step_s\n"1,111",1', "one meaning"),
        ("placement,step_s\n10,1", "gives a node no GPU"),
        ("placement,step_s\n1,0", "above 0"),
        ("nodes,gpus,step_s\n4,2,1", "cannot lie on 4 nodes"),
        ("nodes,gpus_per_node,step_s\n4,2+2,1", "does not agree"),
        ("gpus,step_s\n4,1", "no column of placements"),
        ("placement,time\n4,1", "no column of step times"),
        ("placement,step_s,step_time\n4,1,2", "has both"),
    ],
)
def test_doubt_is_refused(text, words):
    with pytest.raises(InputError, match=words):
        read(text)
