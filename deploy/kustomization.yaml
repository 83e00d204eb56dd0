# Build and push the image, name it below, create the Secret, then: kubectl apply -k deploy
# docs/operations.md has the steps.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - deployment.yaml
  - service.yaml
  - disruption-budget.yaml
images:
  - name: placement
    # No image is published. This name resolves nowhere, so that a stranger's is never pulled.
    newName: registry.invalid/placement
    newTag: 0.1.0
