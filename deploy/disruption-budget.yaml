apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: placement
  labels: {app.kubernetes.io/name: placement}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: placement}
