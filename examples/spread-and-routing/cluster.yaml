# Two nodes in two zones. The control plane's node is tainted, as kubeadm leaves it.
apiVersion: bayplan/v1
kind: Config
nodeGroups:
- name: control
  capacity: {cpu: 4, memory: 8Gi}
  zones: [north]
  taints: [node-role.kubernetes.io/control-plane:NoSchedule]
- name: worker
  capacity: {cpu: 4, memory: 8Gi}
  zones: [south]
