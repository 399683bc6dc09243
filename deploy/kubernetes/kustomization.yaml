# A coordinator and three nodes; docs/kubernetes.md explains the Secrets and the settings.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: neurond
resources:
  - namespace.yaml
  - coordinator.yaml
  - nodes.yaml
  - network-policy.yaml
labels:
  - pairs: {app.kubernetes.io/name: neurond}
images:
  # Build deploy/Dockerfile, push it, and name it here. The default can be pulled from nowhere.
  - {name: neurond, newName: registry.invalid/neurond, newTag: 0.2.0}
