"""The fields of Kubernetes objects that bear on placement. All others are skipped while decoding."""

from collections.abc import Callable
from datetime import datetime
from typing import Annotated, NamedTuple

from msgspec import Meta, Struct, field

from placement.models.limits import MAX_TASKS
from placement.models.request import Quantity

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_Count = Annotated[int, Meta(ge=0, le=2**31)]
_Replicas = Annotated[int, Meta(ge=0, le=MAX_TASKS)]
Quantities = dict[str, Quantity]


class _Part(Struct, frozen=True, rename="camel", omit_defaults=True, gc=False):
    pass


class Named(_Part, frozen=True):
    name: str = ""


class Owner(_Part, frozen=True):
    api_version: str = ""
    kind: str = ""


class Metadata(_Part, frozen=True):
    name: str = ""
    generate_name: str = ""
    namespace: str = "default"
    uid: str = ""
    resource_version: str = ""
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    owner_references: list[Owner] = []
    creation_timestamp: datetime | None = None
    deletion_timestamp: datetime | None = None


class Condition(_Part, frozen=True):
    type: str = ""
    status: str = ""
    reason: str = ""


class Requirement(_Part, frozen=True):
    key: str
    operator: str
    values: list[str] = []


class NodeTerm(_Part, frozen=True):
    match_expressions: list[Requirement] = []
    match_fields: list[Requirement] = []


class NodeTerms(_Part, frozen=True):
    node_selector_terms: list[NodeTerm] = []


class NodeAffinity(_Part, frozen=True):
    required: NodeTerms | None = field(default=None, name=_REQUIRED)
    preferred: list[_Part] = field(default=[], name="preferredDuringSchedulingIgnoredDuringExecution")


class LabelSelector(_Part, frozen=True):
    match_labels: dict[str, str] = {}
    match_expressions: list[Requirement] = []


class PodTerm(_Part, frozen=True):
    topology_key: str = ""
    label_selector: LabelSelector | None = None
    namespaces: list[str] = []
    namespace_selector: LabelSelector | None = None


class PodAffinity(_Part, frozen=True):
    required: list[PodTerm] = field(default=[], name=_REQUIRED)
    preferred: list[_Part] = field(default=[], name="preferredDuringSchedulingIgnoredDuringExecution")


class Affinity(_Part, frozen=True):
    node_affinity: NodeAffinity = NodeAffinity()
    pod_affinity: PodAffinity = PodAffinity()
    pod_anti_affinity: PodAffinity = PodAffinity()


class Taint(_Part, frozen=True):
    """Or a toleration, which alone has an operator."""

    key: str = ""
    value: str = ""
    effect: str = ""
    operator: str = "Equal"


class Resources(_Part, frozen=True):
    requests: Quantities = {}
    limits: Quantities = {}


class Port(_Part, frozen=True):
    host_port: int = 0


class Container(_Part, frozen=True):
    """Or a container's status, which alone has allocated resources."""

    name: str = ""
    resources: Resources = Resources()
    allocated_resources: Quantities = {}
    restart_policy: str = ""
    ports: list[Port] = []


class Spread(_Part, frozen=True):
    when_unsatisfiable: str = "DoNotSchedule"


class PodSpec(_Part, frozen=True):
    containers: list[Container] = []
    init_containers: list[Container] = []
    resources: Resources = Resources()
    overhead: Quantities = {}
    node_name: str = ""
    node_selector: dict[str, str] = {}
    affinity: Affinity = Affinity()
    tolerations: list[Taint] = []
    topology_spread_constraints: list[Spread] = []
    volumes: list[dict[str, object]] = []
    resource_claims: list[Named] = []
    host_network: bool = False
    priority: int | None = None
    priority_class_name: str = ""
    preemption_policy: str = ""
    runtime_class_name: str = ""
    restart_policy: str = "Always"
    scheduler_name: str = ""
    scheduling_gates: list[Named] = []


class PodStatus(_Part, frozen=True):
    phase: str = ""
    nominated_node_name: str = ""
    conditions: list[Condition] = []
    container_statuses: list[Container] = []
    init_container_statuses: list[Container] = []


class Pod(_Part, frozen=True):
    """Or a pod template."""

    metadata: Metadata = Metadata()
    spec: PodSpec = PodSpec()
    status: PodStatus = PodStatus()

    @property
    def full_name(self) -> str:
        return f"{self.metadata.namespace}/{self.metadata.name}"

    @property
    def finished(self) -> bool:
        return self.status.phase in ("Succeeded", "Failed")


class NodeSpec(_Part, frozen=True):
    unschedulable: bool = False
    taints: list[Taint] = []


class NodeStatus(_Part, frozen=True):
    allocatable: Quantities = {}
    capacity: Quantities = {}
    conditions: list[Condition] = []


class Node(_Part, frozen=True):
    metadata: Metadata
    spec: NodeSpec = NodeSpec()
    status: NodeStatus = NodeStatus()


class JobSpec(_Part, frozen=True):
    template: Pod = Pod()
    parallelism: _Count = 1
    completions: _Count | None = None

    @property
    def at_once(self) -> int:
        return self.parallelism if self.completions is None else min(self.parallelism, self.completions)


class JobTemplate(_Part, frozen=True):
    spec: JobSpec = JobSpec()


class ReplicatedJob(_Part, frozen=True):
    name: str
    template: JobTemplate
    replicas: _Replicas = 1
    depends_on: list[Named] = []


class Replicas(_Part, frozen=True):
    template: Pod
    replicas: _Replicas = 1


class LeaderAndWorkers(_Part, frozen=True):
    worker_template: Pod = Pod()
    leader_template: Pod | None = None
    size: _Replicas = 1


class VolumeAffinity(_Part, frozen=True):
    required: NodeTerms | None = None


class Spec(JobSpec, frozen=True):
    """The fields of every other kind that is read. No two kinds give one name different types."""

    replicated_jobs: list[ReplicatedJob] = []
    startup_policy: str | dict[str, str] = ""
    pytorch_replica_specs: dict[str, Replicas] = {}
    tf_replica_specs: dict[str, Replicas] = {}
    mpi_replica_specs: dict[str, Replicas] = {}
    jax_replica_specs: dict[str, Replicas] = {}
    xgb_replica_specs: dict[str, Replicas] = {}
    paddle_replica_specs: dict[str, Replicas] = {}
    replicas: _Replicas = 1
    leader_worker_template: LeaderAndWorkers = LeaderAndWorkers()
    min_member: int = 1
    network_topology: dict[str, str | int] = {}
    volume_name: str = ""
    access_modes: list[str] = []
    node_affinity: VolumeAffinity = VolumeAffinity()
    selector: LabelSelector | None = None

    @property
    def replica_specs(self) -> dict[str, Replicas]:
        common = self.pytorch_replica_specs or self.tf_replica_specs or self.mpi_replica_specs
        return common or self.jax_replica_specs or self.xgb_replica_specs or self.paddle_replica_specs

    @property
    def starts_in_stages(self) -> bool:
        """Whether some pods are made only once others run, so that waiting for all would never end."""
        policy = self.startup_policy
        order = policy if isinstance(policy, str) else policy.get("startupPolicyOrder")
        return order in ("InOrder", "LeaderReady") or any(job.depends_on for job in self.replicated_jobs)


class Status(_Part, frozen=True):
    phase: str = ""
    succeeded: int = 0
    disruptions_allowed: int = 0
    conditions: list[Condition] = []


class Other(_Part, frozen=True):
    """A workload, pod group, volume, claim, priority class or disruption budget."""

    metadata: Metadata
    spec: Spec = Spec()
    status: Status = Status()
    value: int = 0


class Kind(NamedTuple):
    api_version: str
    name: str

    @property
    def unversioned(self) -> tuple[str, str]:
        return self.api_version.rpartition("/")[0], self.name


JOB = Kind("batch/v1", "Job")
JOB_SET = Kind("jobset.x-k8s.io/v1alpha2", "JobSet")
LEADER_WORKER_SET = Kind("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet")
KUBEFLOW = [Kind("kubeflow.org/v1", f"{name}Job") for name in ("PyTorch", "TF", "MPI", "JAX", "XGBoost", "Paddle")]
COSCHEDULING_GROUP = Kind("scheduling.x-k8s.io/v1alpha1", "PodGroup")
VOLCANO_GROUP = Kind("scheduling.volcano.sh/v1beta1", "PodGroup")
CLAIM = Kind("v1", "PersistentVolumeClaim")
VOLUME = Kind("v1", "PersistentVolume")
PRIORITY_CLASS = Kind("scheduling.k8s.io/v1", "PriorityClass")

Lookup = Callable[[Kind, str, str], Other | None]
"""Finds an object by kind, namespace and name. The namespace is empty for a kind that has none."""
