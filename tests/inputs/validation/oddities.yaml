# Changes, as in faults.yaml, that look wrong and that the real API server accepts.
kind: Deployment
cases:
  - [metadata.labels, {empty: null}]
  - [metadata.name, a-name-that-is-far-longer-than-the-sixty-three-characters-of-a-label]
  - [spec.template.metadata.name, Not A Name]
  - [spec.strategy, {rollingUpdate: {maxSurge: 200%, maxUnavailable: 0}}]
  - [spec.template.spec.affinity, {nodeAffinity: null, podAffinity: {}}]
  - [spec.template.spec.topologySpreadConstraints.0.topologyKey, not a key]
  - [spec.template.spec.terminationGracePeriodSeconds, -1]
  - - spec.template.spec.affinity.nodeAffinity.preferredDuringSchedulingIgnoredDuringExecution.0
    - {weight: 1, preference: {matchExpressions: [{key: a, operator: In, values: [not a value]}]}}
---
kind: Pod
under: spec
cases:
  - [volumes.0, {name: cache}]
  - [volumes.3.hostPath.type, ""]
  - [containers.0.env.0, {name: 1 odd name, value: null}]
  - [containers.0.env.1.value, ""]
  - [containers.0.restartPolicy, Always]
  - [containers.0.args, [null]]
  - [containers.0.ports.0, {containerPort: 9090, hostPort: 0, protocol: ""}]
  - [containers.0.livenessProbe.successThreshold, 0]
  - [containers.0.resources, {requests: {cpu: 0.0002, memory: 100m}, limits: {cpu: 0.0001}}]
  - [containers.0.resources, {limits: {nvidia.com/gpu: 1000m, kubernetes.io/odd: 0.5}}]
  - [initContainers.0.ports, [{containerPort: 80, hostPort: 80}]]
---
kind: StatefulSet
cases:
  - [spec.serviceName, null]
  - [spec.template.spec.hostname, Overwritten]
  - [spec.template.spec.volumes, [{name: data, persistentVolumeClaim: {claimName: ""}}]]
---
kind: HorizontalPodAutoscaler
cases:
  - [spec.metrics.2.external.metric.selector, {matchLabels: {queue: projects/shop/orders}}]
---
kind: LimitRange
cases:
  - [metadata, null]
---
kind: DaemonSet
cases:
  - [spec.updateStrategy, {type: OnDelete, rollingUpdate: {maxUnavailable: 0}}]
---
kind: ReplicationController
cases:
  - [spec.selector, null]
---
kind: CronJob
cases:
  - [spec.schedule, "@every 1h30m"]
  - [spec.schedule, "@midnight"]
  - [spec.schedule, " 5/10  0 ? * sun-sat/2"]
---
kind: Service
cases:
  - [spec, {clusterIP: None}]
  - [spec, {type: ExternalName, externalName: db.example.com.}]
  - [spec.ports.1, {name: quic, port: 80, protocol: UDP, targetPort: 0}]
  - [spec.trafficDistribution, PreferSameNode]
---
kind: PodDisruptionBudget
cases:
  - [metadata.name, Any_Name]
  - [spec, null]
---
kind: PriorityClass
cases:
  - [value, null]
  - [metadata.namespace, Not Used]
