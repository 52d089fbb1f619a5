# Each object names its own namespace: a `namespace:` here would also move the Role for Events,
# which must stay in `default`.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- namespace.yaml
- rbac.yaml
- deployment.yaml
labels:
- pairs:
    app.kubernetes.io/name: bayplan-controller
# The name gets a hash of the file, so a changed Config restarts the controller.
configMapGenerator:
- name: bayplan-config
  namespace: bayplan
  files:
  - config.yaml
