"""Small Kubernetes objects, as the API takes them."""

KUEUE = "kueue.x-k8s.io/"
RACK = "network.topology.nvidia.com/leaf"


def node(name, rack="r0", labels=None, offers=None, **spec):
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {RACK: rack, "kubernetes.io/hostname": name} | (labels or {})},
        "spec": spec,
        "status": {"allocatable": offers or {"nvidia.com/gpu": "8", "cpu": "64", "memory": "512Gi", "pods": "110"}},
    }


def container(name="main", limits=None, **fields):
    return {"name": name, "image": "none", "resources": {"limits": limits or {}}, **fields}


def template(gpus=8, labels=None, annotations=None, **spec):
    spec = {"containers": [container(limits={"nvidia.com/gpu": str(gpus)})], "restartPolicy": "Never"} | spec
    return {"metadata": {"labels": labels or {}, "annotations": annotations or {}}, "spec": spec}


def pod(name, gpus=8, labels=None, annotations=None, **spec):
    made = template(gpus, labels, annotations, **spec)
    return thing("v1", "Pod", name, made["spec"], **made["metadata"])


def thing(version, kind, name, spec, **metadata):
    metadata = {"name": name, "namespace": "default"} | metadata
    return {"apiVersion": version, "kind": kind, "metadata": metadata, "spec": spec}


def gang(name, size, gpus=8, annotations=None, **spec):
    """Pods in one Kueue group, which needs no other object."""
    annotations = {KUEUE + "pod-group-total-count": str(size)} | (annotations or {})
    return [pod(f"{name}-{rank}", gpus, {KUEUE + "pod-group-name": name}, annotations, **spec) for rank in range(size)]


def affinity(*terms):
    """Each term is a key, an operator and its values."""
    terms = [{"matchExpressions": [{"key": key, "operator": how, "values": values}]} for key, how, *values in terms]
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}}


def avoiding(labels, key):
    term = {"topologyKey": key, "labelSelector": {"matchLabels": labels}}
    return {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
