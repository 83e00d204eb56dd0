apiVersion: apps/v1
kind: Deployment
metadata:
  name: placement
  labels: {app.kubernetes.io/name: placement}
spec:
  replicas: 2  # They share nothing: any replica can answer any request.
  selector:
    matchLabels: {app.kubernetes.io/name: placement}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    metadata:
      labels: {app.kubernetes.io/name: placement}
    spec:
      automountServiceAccountToken: false
      # Otherwise the Service named placement gives every pod PLACEMENT_PORT=tcp://..., among others.
      enableServiceLinks: false
      # The pause below, the wait in the queue, and then the longest time_limit_s that callers use.
      terminationGracePeriodSeconds: 120
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: placement}
      initContainers:
        # An empty volume over the image's cache would hide the kernels that were compiled into it.
        - name: copy-kernels
          image: placement
          command: [cp, -R, /var/cache/placement/., /cache]
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 128Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: kernels, mountPath: /cache}
      containers:
        - name: placement
          image: placement
          args: [serve]
          env:
            - {name: PLACEMENT_HOST, value: 0.0.0.0}
            - {name: PLACEMENT_PORT, value: "8000"}
            # One solve for each core requested. By default it would go by the limit.
            - name: PLACEMENT_CONCURRENCY
              valueFrom:
                resourceFieldRef: {resource: requests.cpu}
            # Three workers and the front fit in the pod's limit, so a huge request costs a worker and not the pod.
            - {name: PLACEMENT_WORKER_MEMORY_MIB, value: "2048"}
            - name: PLACEMENT_TOKEN
              valueFrom:
                secretKeyRef: {name: placement, key: token}
          ports:
            - {name: http, containerPort: 8000}
          resources:
            requests: {cpu: "2", memory: 8Gi}
            # A core to spare, for short requests and for the process that answers the probes.
            limits: {cpu: "3", memory: 8Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: kernels, mountPath: /var/cache/placement}
            - {name: scratch, mountPath: /tmp}
          # Five minutes are enough to compile every kernel, should the cache not fit.
          startupProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 150
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 2
            failureThreshold: 2
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 3
          lifecycle:
            # Requests keep coming until every node has heard that the pod is leaving.
            preStop:
              sleep: {seconds: 5}
      volumes:
        - name: kernels
          emptyDir: {sizeLimit: 512Mi}
        - name: scratch
          emptyDir: {sizeLimit: 1Gi}
