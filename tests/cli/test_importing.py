import json

import pytest

from tests.cli.running import run
from tests.formats import samples


@pytest.mark.parametrize(
    ("kind", "contents", "options", "jobs"),
    [
        ("openb", [samples.NODES, samples.PODS], [], 3),
        ("vbp", [samples.VBP], [], 4),
        ("lingjun", [samples.TOPOLOGY, samples.SIZES], ["--min-gpus", 2, "--load", 0.5], 1),
    ],
)
def test_what_is_imported_can_be_solved(tmp_path, kind, contents, options, jobs):
    paths = [tmp_path / f"file{number}" for number in range(len(contents))]
    for path, content in zip(paths, contents, strict=True):
        path.write_text(content)
    request = run("import", kind, *paths, *options).stdout_bytes
    assert len(json.loads(run("solve", "-", "--json", stdin=request).stdout)["allocations"]) == jobs


def test_bad_input_names_the_file_and_the_line(tmp_path):
    (tmp_path / "nodes.csv").write_text(samples.NODES.replace("32000", "32 cores"))
    result = run("import", "openb", tmp_path / "nodes.csv", "-", stdin=samples.PODS.encode())
    assert (result.exit_code, result.stdout) == (2, "")
    assert "nodes.csv, line 3, column cpu_milli: '32 cores'" in result.stderr
