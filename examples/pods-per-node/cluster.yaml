apiVersion: bayplan/v1
kind: Config
nodeGroups:
- name: metal
  count: 8
  capacity: {cpu: 64, memory: 128Gi}
  zones: [dc1]
