# Build and push the image, name it below, then: kubectl apply -k deploy/scheduler
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - rbac.yaml
  - deployment.yaml
images:
  - name: placement
    # No image is published. This name resolves nowhere, so that a stranger's is never pulled.
    newName: registry.invalid/placement
    newTag: 0.1.0
