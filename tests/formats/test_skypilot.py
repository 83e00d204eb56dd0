"""The columns and their orders are those of SkyPilot's catalogues for AWS and GCP. The prices are made up."""

import json

import pytest

from placement import InputError
from placement.formats.files import File
from placement.formats.skypilot import read_catalogue
from tests.cli.running import run

AWS = """\
InstanceType,AcceleratorName,AcceleratorCount,vCPUs,MemoryGiB,GpuInfo,Price,SpotPrice,Region,AvailabilityZone,Arch
m5.large,,,2.0,8.0,,0.1,,us-east-1,use1-az1,x86_64
p3.2xlarge,V100,1.0,8.0,61.0,"{'Gpus': [{'Name': 'V100', 'Count': 1}]}",3.0,1.2,us-east-1,use1-az1,x86_64
p3.2xlarge,V100,1.0,8.0,61.0,"{'Gpus': [{'Name': 'V100', 'Count': 1}]}",3.0,0.9,us-east-1,use1-az2,x86_64
p3.2xlarge,V100,1.0,8.0,61.0,"{'Gpus': [{'Name': 'V100', 'Count': 1}]}",3.0,1.1,us-east-1,use1-az3,x86_64
p5.48xlarge,H100,8.0,192.0,2048.0,,,0.0,us-east-1,use1-az1,x86_64
"""
GCP = """InstanceType,vCPUs,MemoryGiB,AcceleratorName,AcceleratorCount,GpuInfo,Region,AvailabilityZone,Price,SpotPrice
a2-highgpu-1g,12.0,85.0,,,,us-central1,us-central1-a,0.75,0.25
n1-highmem-8,8.0,52.0,,,,us-central1,us-central1-a,0.5,0.125
,,,A100,1,A100,us-central1,us-central1-a,3.0,1.0
,,,A100,2,A100,us-central1,us-central1-a,6.0,2.0
,,,V100,1,V100,us-central1,us-central1-a,2.0,
,,,tpu-v6e-8,1,tpu-v6e-8,us-central1,us-central1-a,20.0,5.0
"""


def offers(name, text):
    found = read_catalogue(File(name, text.encode()))
    return [(o.cloud, o.instance, o.gpu_model, o.zone[-3:], o.price_per_hour, o.spot_price_per_hour) for o in found]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("v8/aws/vms.csv", AWS),
        ("aws.csv", "Prices\n\n" + AWS.replace(",", ";").replace("InstanceType", "INSTANCETYPE")),
    ],
)
def test_each_price_comes_from_its_cheapest_zone(name, text):
    assert offers(name, text) == [
        ("aws", "m5.large", None, "az1", 0.1, None),
        ("aws", "p3.2xlarge", "V100", "az1", 3.0, 1.2),
        ("aws", "p3.2xlarge", "V100", "az2", 3.0, 0.9),
    ]


def test_a_gpu_that_is_priced_alone_gets_its_host():
    assert offers("gcp/vms.csv", GCP) == [
        ("gcp", "n1-highmem-8", None, "1-a", 0.5, 0.125),
        ("gcp", "a2-highgpu-1g", "A100", "1-a", 3.75, 1.25),
        ("gcp", "n1-highmem-8", "V100", "1-a", 2.5, None),
        ("gcp", "tpu-v6e-8", "tpu-v6e-8", "1-a", 20.0, 5.0),
    ]


def test_a_bad_cell_is_named():
    with pytest.raises(InputError, match=r"aws.csv, line 2, column price: '\$0.1' is not a number"):
        offers("aws.csv", AWS.replace("0.1,", "$0.1,"))


def test_the_command_sends_the_catalogues_as_offers(tmp_path, service_url):
    for cloud, text in ("aws", AWS), ("gcp", GCP):
        (tmp_path / f"{cloud}.csv").write_text(text)
    request = {"tasks": [{"name": "train", "runs": [{"gpu_model": "v100", "memory": "50Gi", "duration_s": 7200}]}]}
    data = "--data", tmp_path / "aws.csv", "--data", tmp_path / "gcp.csv"
    plan = json.loads(run("plan", "cloud", "-", *data, "--server", service_url, "--json", stdin=request).stdout)
    assert (plan["tasks"][0]["cloud"], plan["cost"]) == ("gcp", 5.0)
