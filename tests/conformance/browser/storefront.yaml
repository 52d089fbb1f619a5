# A cluster with something for every part of the page. docs/report.png shows it.
apiVersion: eksctl.io/v1alpha5
kind: ClusterConfig
metadata: {name: storefront, region: eu-west-1, version: "1.34"}
vpc:
  subnets:
    private:
      eu-west-1a: {id: subnet-0a, cidr: 10.0.0.0/24}
      eu-west-1b: {id: subnet-0b, cidr: 10.0.1.0/24}
      eu-west-1c: {id: subnet-0c, cidr: 10.0.2.0/23}
managedNodeGroups:
- name: apps
  instanceType: m6i.xlarge
  privateNetworking: true
  desiredCapacity: 18
  maxSize: 27
  placement: {groupName: apps}
---
apiVersion: bayplan/v1
kind: Config
placementGroups: [{name: apps, strategy: partition, partitions: 3}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 45
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers: [{name: main, image: web, resources: {requests: {cpu: 250m, memory: 512Mi}}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: api}
spec:
  replicas: 30
  selector: {matchLabels: {app: api}}
  template:
    metadata: {labels: {app: api}}
    spec:
      containers: [{name: main, image: api, resources: {requests: {cpu: 400m, memory: 1Gi}}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: search}
spec:
  replicas: 9
  selector: {matchLabels: {app: search}}
  template:
    metadata: {labels: {app: search}}
    spec:
      containers: [{name: main, image: search, resources: {requests: {cpu: 500m, memory: 5Gi}}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: worker}
spec:
  replicas: 24
  selector: {matchLabels: {app: worker}}
  template:
    metadata: {labels: {app: worker}}
    spec:
      containers: [{name: main, image: worker, resources: {requests: {cpu: 200m, memory: 768Mi}}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: cache}
spec:
  replicas: 6
  selector: {matchLabels: {app: cache}}
  template:
    metadata: {labels: {app: cache}}
    spec:
      containers: [{name: main, image: cache, resources: {requests: {cpu: 250m, memory: 2Gi}}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: checkout}
spec:
  replicas: 3
  selector: {matchLabels: {app: checkout}}
  template:
    metadata: {labels: {app: checkout}}
    spec:
      containers: [{name: main, image: checkout, resources: {requests: {cpu: 500m, memory: 1Gi}}}]
      nodeSelector: {topology.kubernetes.io/zone: eu-west-1b}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {selector: {app: web}, ports: [{port: 80}]}
---
apiVersion: v1
kind: Service
metadata: {name: api}
spec: {selector: {app: api}, ports: [{port: 80}], trafficDistribution: PreferClose}
---
apiVersion: v1
kind: Service
metadata: {name: checkout}
spec: {selector: {app: checkout}, ports: [{port: 80}]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: cache}
spec: {maxUnavailable: 1, selector: {matchLabels: {app: cache}}}
