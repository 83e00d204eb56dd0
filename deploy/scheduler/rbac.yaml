# All that `placement kubernetes --apply` needs. --evict also needs evictions.yaml.
apiVersion: v1
kind: ServiceAccount
metadata: {name: placement-scheduler, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: placement-scheduler}
rules:
  - {apiGroups: [""], resources: [nodes, pods], verbs: [list, watch]}
  # Gangs' sizes, and where volumes can be reached.
  - {apiGroups: [""], resources: [persistentvolumeclaims, persistentvolumes], verbs: [get]}
  - {apiGroups: [batch], resources: [jobs], verbs: [get]}
  - {apiGroups: [jobset.x-k8s.io], resources: [jobsets], verbs: [get]}
  - {apiGroups: [leaderworkerset.x-k8s.io], resources: [leaderworkersets], verbs: [get]}
  - {apiGroups: [scheduling.x-k8s.io, scheduling.volcano.sh], resources: [podgroups], verbs: [get]}
  - apiGroups: [kubeflow.org]
    resources: [pytorchjobs, tfjobs, mpijobs, jaxjobs, xgboostjobs, paddlejobs]
    verbs: [get]
  - {apiGroups: [""], resources: [events], verbs: [create]}
  # For pods with schedulerName: placement.
  - {apiGroups: [""], resources: [pods/binding], verbs: [create]}
  # For pods with the gate. It also allows changing any pod's image: remove it if you use no gates.
  - {apiGroups: [""], resources: [pods], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: placement-scheduler}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: placement-scheduler}
subjects: [{kind: ServiceAccount, name: placement-scheduler, namespace: kube-system}]
---
# Made here, because the right to create leases cannot be limited to one name.
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata: {name: placement, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: placement-scheduler, namespace: kube-system}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [placement], verbs: [get, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: placement-scheduler, namespace: kube-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: placement-scheduler}
subjects: [{kind: ServiceAccount, name: placement-scheduler, namespace: kube-system}]
