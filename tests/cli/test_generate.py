from placement.bench.families import generate
from placement.models.decoding import read
from placement.models.request import Request
from tests.cli.running import run


def test_the_request_goes_to_standard_output():
    result = run("generate", "thin", "--nodes", 20, "--seed", 3, "--jobs", 4)
    assert read(result.stdout_bytes, Request) == generate("thin", 20, seed=3, jobs=4)


def test_or_to_a_file(tmp_path):
    result = run("generate", "easy", "--nodes", 16, "-o", tmp_path / "easy.json")
    assert (result.exit_code, result.stdout) == (0, "")
    assert read((tmp_path / "easy.json").read_bytes(), Request) == generate("easy", 16, seed=0)


def test_an_unknown_family_lists_the_known_ones():
    result = run("generate", "thick")
    assert result.exit_code == 2
    assert "churn, perfect, thin" in result.stderr
