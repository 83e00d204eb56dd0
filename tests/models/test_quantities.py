import math

import pytest

from placement.models import InputError, TooLargeError
from placement.models.hostlist import HostList
from placement.models.quantities import amounts_of, show_amount, thousandths


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (2, 2000),
        (0.1, 100),
        (0, 0),
        ("0.0", 0),
        ("500m", 500),
        (" 1.5 ", 1500),
        (".5", 500),
        ("1e3", 10**6),
        ("1Ti", 2**40 * 1000),
        ("512GiB", 2**39 * 1000),
        ("512gi", 2**39 * 1000),
        ("80 GB", 8 * 10**13),
        ("512gb", 512 * 10**12),
        ("14G", 14 * 10**12),
        ("500M", 5 * 10**11),
        ("500mb", 5 * 10**11),
        ("2k", 2 * 10**6),
        ("250000u", 250),
        (1e-9, 1),
        (0.3335, 334),
        (1 / 3, 333),
        (9e15, 9 * 10**18),
    ],
)
def test_quantities_become_thousandths(written, expected):
    assert thousandths(written) == expected


@pytest.mark.parametrize(
    "written", ["1,024", "0,5", "", "lots", "8 cores", "NaN", math.nan, math.inf, -1, "-1Gi", True]
)
def test_what_is_not_an_amount_is_refused(written):
    thousandths(1)  # equal to True, and must not answer for it from the cache
    with pytest.raises(InputError):
        thousandths(written)


@pytest.mark.parametrize("written", [10**16, "1Ei", "1e999", 1e300])
def test_amounts_past_the_limit_are_refused(written):
    with pytest.raises(TooLargeError):
        thousandths(written)


def test_vendors_names_mean_gpu_and_zeros_are_dropped():
    assert amounts_of({"nvidia.com/gpu": 8, "amd.com/gpu": "0", "cpu": 0}) == {"gpu": 8000}


@pytest.mark.parametrize("written", ["0", "0.5", "10", "96", "512Gi", "14G"])
def test_amounts_are_shown_as_written(written):
    assert show_amount(thousandths(written)) == written


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("gpu[08-10]", ["gpu08", "gpu09", "gpu10"]),
        ("n[9-10,3]x", ["n9x", "n10x", "n3x"]),
        ("r[1-2]n[1,2]", ["r1n1", "r1n2", "r2n1", "r2n2"]),
        ("a[1-2], login,b[007]", ["a1", "a2", "login", "b007"]),
    ],
)
def test_host_lists_expand_in_order(text, names):
    assert HostList(text).names() == names
    assert HostList(text).count() == len(names)


@pytest.mark.parametrize("text", ["n[1-", "n]", "n[]", "n[4-1]", "n[a-c]", "n[[1]]", "a,,b"])
def test_broken_host_lists_are_refused(text):
    with pytest.raises(InputError, match="not a host list"):
        HostList(text)
