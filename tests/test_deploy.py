"""What an API server would accept, and yet would not work."""

import re
from pathlib import Path

import yaml

import placement

ROOT = Path(__file__).parents[1]


def test_the_manifests_agree_with_each_other_and_with_the_image():
    files = {path.name: yaml.safe_load(path.read_text()) for path in (ROOT / "deploy").glob("*.yaml")}
    kustomization, image = files.pop("kustomization.yaml"), (ROOT / "Dockerfile").read_text()
    template = files["deployment.yaml"]["spec"]["template"]
    pod, labels = template["spec"], template["metadata"]["labels"]
    (container,) = pod["containers"]
    settings = {each["name"]: each.get("value") for each in container["env"]}
    assert kustomization["images"][0]["newTag"] == placement.__version__
    assert (
        yaml.safe_load((ROOT / "deploy/scheduler/kustomization.yaml").read_text())["images"] == kustomization["images"]
    )
    assert files["service.yaml"]["spec"]["selector"] == labels
    assert files["disruption-budget.yaml"]["spec"]["selector"]["matchLabels"] == labels
    assert int(settings["PLACEMENT_PORT"]) == container["ports"][0]["containerPort"]
    assert f"USER {pod['securityContext']['runAsUser']}" in image
    assert re.search(r"PLACEMENT_CACHE_DIR=(\S+)", image)[1] in [
        each["mountPath"] for each in container["volumeMounts"]
    ]
