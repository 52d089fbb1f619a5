# Five of these pods are 78% of a node's memory, and six are 94%.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: search
spec:
  replicas: 36
  selector:
    matchLabels: {app: search}
  template:
    metadata:
      labels: {app: search}
    spec:
      containers:
      - name: search
        image: search:7.1
        resources:
          requests: {cpu: 10, memory: 20Gi}
          limits: {cpu: 10, memory: 20Gi}
