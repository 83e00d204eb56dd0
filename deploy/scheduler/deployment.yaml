apiVersion: apps/v1
kind: Deployment
metadata: {name: placement-scheduler, namespace: kube-system}
spec:
  replicas: 2  # One holds the lease, and the other stands by.
  selector:
    matchLabels: {app.kubernetes.io/name: placement-scheduler}
  template:
    metadata:
      labels: {app.kubernetes.io/name: placement-scheduler}
    spec:
      serviceAccountName: placement-scheduler
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: placement
          image: placement
          args: [kubernetes, --apply]
          resources:
            requests: {cpu: "1", memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
