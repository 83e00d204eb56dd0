# Only for --evict.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: placement-evictions}
rules:
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: placement-evictions}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: placement-evictions}
subjects: [{kind: ServiceAccount, name: placement-scheduler, namespace: kube-system}]
