# The same two nodes, once the control plane's taint is taken off.
apiVersion: bayplan/v1
kind: Config
nodeGroups:
- {name: control, capacity: {cpu: 4, memory: 8Gi}, zones: [north]}
- {name: worker, capacity: {cpu: 4, memory: 8Gi}, zones: [south]}
