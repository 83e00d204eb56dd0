"""The pods that a workload's controller would make."""

from collections.abc import Iterator

from msgspec.structs import replace

from placement.formats.kubernetes import objects
from placement.formats.kubernetes.gangs import JOB_INDEX, JOB_NAME, JOB_SET, KUBEFLOW, LEADER_WORKER
from placement.formats.kubernetes.objects import Kind, Other, Owner, Pod

WORKLOADS = [objects.JOB, objects.JOB_SET, objects.LEADER_WORKER_SET, *objects.KUBEFLOW]


def pods_of(kind: Kind, workload: Other) -> Iterator[Pod]:
    name, namespace = workload.metadata.name, workload.metadata.namespace
    owners = [Owner(*kind)]
    for suffix, template, labels in _templates(kind, workload):
        metadata = replace(
            template.metadata,
            name=f"{name}-{suffix}",
            namespace=namespace,
            uid=f"{namespace}/{kind.name}/{name}/{suffix}",
            labels=template.metadata.labels | labels,
            owner_references=owners,
            creation_timestamp=workload.metadata.creation_timestamp,
        )
        spec = template.spec if kind == objects.LEADER_WORKER_SET else replace(template.spec, restart_policy="Never")
        yield Pod(metadata, spec)


def _templates(kind: Kind, workload: Other) -> Iterator[tuple[str, Pod, dict[str, str]]]:
    name, spec = workload.metadata.name, workload.spec
    if kind == objects.JOB:
        for index in range(spec.at_once):
            yield str(index), spec.template, {JOB_NAME: name, JOB_INDEX: str(index)}
    elif kind == objects.LEADER_WORKER_SET:
        group = spec.leader_worker_template
        for replica in range(spec.replicas if group.size else 0):
            for index in range(group.size):
                labels = {"name": name, "group-index": replica, "worker-index": index}
                template = group.worker_template if index else group.leader_template or group.worker_template
                yield f"{replica}-{index}", template, _prefixed(LEADER_WORKER, labels)
    for job in spec.replicated_jobs:
        for replica in range(job.replicas if job.template.spec.at_once else 0):
            labels = {"jobset-name": name, "replicatedjob-name": job.name, "replicatedjob-replicas": job.replicas}
            shared = _prefixed(JOB_SET, labels | {"job-index": replica})
            for index in range(job.template.spec.at_once):
                yield f"{job.name}-{replica}-{index}", job.template.spec.template, shared | {JOB_INDEX: str(index)}
    for role, replicas in spec.replica_specs.items():
        for index in range(replicas.replicas):
            labels = {"job-name": name, "replica-type": role.lower(), "replica-index": index}
            yield f"{role.lower()}-{index}", replicas.template, _prefixed(KUBEFLOW, labels)


def _prefixed(prefix: str, labels: dict[str, object]) -> dict[str, str]:
    return {prefix + key: str(value) for key, value in labels.items()}
