apiVersion: v1
kind: Service
metadata:
  name: placement
  labels: {app.kubernetes.io/name: placement}
spec:
  selector: {app.kubernetes.io/name: placement}
  ports:
    - {name: http, port: 8000, targetPort: http}
