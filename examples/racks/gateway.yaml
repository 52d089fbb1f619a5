# Six replicas, no two in one rack. Three of the nine racks stay free for updates and replacements.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: gateway
spec:
  replicas: 6
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 1}
  selector:
    matchLabels: {app: gateway}
  template:
    metadata:
      labels: {app: gateway}
    spec:
      affinity:
        # Anti-affinity does not bind on a node that lacks the key, so keep off such nodes.
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
            - matchExpressions:
              - {key: placement/partition, operator: Exists}
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
          - topologyKey: placement/partition
            labelSelector:
              matchLabels: {app: gateway}
      containers:
      - name: gateway
        image: nginx:1.29
        resources:
          requests: {cpu: 500m, memory: 512Mi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: gateway
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: gateway}
