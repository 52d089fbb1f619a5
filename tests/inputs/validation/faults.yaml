# Each case changes one field of the object in valid.yaml (null removes it), and gives part of the
# message of the single finding that must follow. The real API server refuses every one.
kind: Deployment
cases:
  - [metadata.name, null, "metadata.name: Required value: name or generateName is required"]
  - [metadata.name, My_App, 'metadata.name: Invalid value: "My_App": a lowercase RFC 1123 subdomain']
  - [metadata.namespace, a.b, "metadata.namespace: Invalid value: \"a.b\": must not contain dots"]
  - [metadata.labels.rack, nginx-partition/1, "a valid label must be an empty string or"]
  - [metadata.labels.a/b/c, x, "at most one '/'"]
  - [metadata.labels.version, 1.5, "metadata.labels.version: Invalid value: 1.5: must be a string"]
  - [metadata.labels.canary, true, "must be a string, not a boolean"]
  - [metadata.labels, [a], "metadata.labels: Invalid value: must be a map, not a list"]
  - [metadata.annotations.two words, x, "name part must consist of"]
  - [metadata.creationTimestamp, today, "must be a time"]
  - [spec, null, "spec: Required value"]
  - [spec.replicas, "3", 'spec.replicas: Invalid value: "3": must be a whole number, not a string']
  - [spec.replicas, 1.5, "must be a whole number"]
  - [spec.replicas, 3000000000, "must fit in 32 bits"]
  - [spec.replicas, -1, "spec.replicas: Invalid value: -1: must be greater than or equal to 0"]
  - [spec.paused, "true", "must be a boolean, not a string"]
  - [spec.minReadySeconds, 300, "must be greater than minReadySeconds"]
  - [spec.selector, null, "spec.selector: Required value"]
  - [spec.selector, {}, "spec.selector: Required value"]
  - [spec.selector.matchLabels.app, api, "`selector` does not match template `labels`"]
  - [spec.selector.matchExpressions.0.operator, NotIn, "`selector` does not match"]
  - [spec.selector.matchExpressions.0.operator, in, 'operator: Unsupported value: "in"']
  - [spec.selector.matchExpressions.0.values, [], "values: Required value"]
  - [spec.selector.matchExpressions.0.operator, Exists, "values: Forbidden"]
  - [spec.template.metadata.labels.app, web/1, "labels.app: Invalid value"]
  - [spec.strategy.type, Rolling, 'spec.strategy.type: Unsupported value: "Rolling"']
  - [spec.strategy.type, Recreate, "spec.strategy.rollingUpdate: Forbidden"]
  - [spec.strategy.rollingUpdate.maxUnavailable, 0%, "may not be 0 when `maxSurge` is 0"]
  - [spec.strategy.rollingUpdate.maxUnavailable, 101%, "must not be greater than 100%"]
  - [spec.strategy.rollingUpdate.maxSurge, "1", "a valid percent string"]
  - [spec, {}, "spec: Required value"]
  - [spec.template, null, "spec.template: Required value"]
---
kind: Deployment
under: spec.template.spec
cases:
  - [restartPolicy, Never, 'Unsupported value: "Never": supported values: "Always"']
  - [restartPolicy, never, 'Unsupported value: "never": supported values: "Always"']
  - [activeDeadlineSeconds, 5, "activeDeadlineSeconds: Forbidden"]
  - [containers, null, "spec.template.spec.containers: Required value"]
  - [containers, {name: web}, "containers: Invalid value: must be a list, not a map"]
  - [containers.0.image, "web:1 ", "whitespace. The Deployment is accepted, but its pods"]
  - [nodeSelector.gpu, true, "nodeSelector.gpu: Invalid value: true: must be a string"]
  - [nodeSelector.zone, "a,b", "a valid label must be"]
  - [tolerations.0.key, null, "operator must be Exists when `key` is empty"]
  - [tolerations.0.operator, Exists, "value must be empty when `operator` is 'Exists'"]
  - [tolerations.0.operator, Equals, 'operator: Unsupported value: "Equals"']
  - [tolerations.0.effect, NoScheduled, 'effect: Unsupported value: "NoScheduled"']
  - [tolerations.0.value, "*", "a valid label must be"]
  - [tolerations.0.tolerationSeconds, 5, "effect must be 'NoExecute'"]
  - [topologySpreadConstraints.0.maxSkew, 0, "maxSkew: Required value"]
  - [topologySpreadConstraints.0.maxSkew, -1, "must be greater than or equal to 1"]
  - [topologySpreadConstraints.0.topologyKey, null, "topologyKey: Required value: can not be empty"]
  - [topologySpreadConstraints.0.whenUnsatisfiable, null, "whenUnsatisfiable: Required value"]
  - [topologySpreadConstraints.0.whenUnsatisfiable, ScheduleAnyway, "can only use minDomains"]
  - [topologySpreadConstraints.0.minDomains, 0, "minDomains: Invalid value: 0"]
  - [topologySpreadConstraints.0.nodeTaintsPolicy, Honour, 'Unsupported value: "Honour"']
  - [topologySpreadConstraints.0.labelSelector, null, "when labelSelector is not set"]
  - [topologySpreadConstraints.0.matchLabelKeys, [app], "exists in both matchLabelKeys and label"]
  - - topologySpreadConstraints.1
    - {maxSkew: 3, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule}
    - 'Duplicate value: "{topology.kubernetes.io/zone, DoNotSchedule}"'
---
kind: Deployment
under: spec.template.spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution
cases:
  - [nodeSelectorTerms, [], "nodeSelectorTerms: Required value"]
  - [nodeSelectorTerms.0.matchExpressions.0.values, ["1", "2"], "must be specified single value"]
  - [nodeSelectorTerms.0.matchExpressions.0.values, [2], "must be a string, not a number"]
  - [nodeSelectorTerms.0.matchExpressions.0.values, [a b], "a valid label must be"]
  - [nodeSelectorTerms.0.matchExpressions.0.operator, Equal, 'Unsupported value: "Equal"']
  - [nodeSelectorTerms.1.matchFields.0.key, name, 'supported values: "metadata.name"']
  - [nodeSelectorTerms.1.matchFields.0.values, [a1, a2], "must be only one value"]
---
kind: Deployment
under: spec.template.spec.affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution.0
cases:
  - [topologyKey, "", "topologyKey: Required value: can not be empty"]
  - [topologyKey, a b, "name part must consist of"]
  - [namespaces, [Shop], "namespaces[0]: Invalid value"]
  - [matchLabelKeys, [tier], "exists in both matchLabelKeys and mismatchLabelKeys"]
  - [matchLabelKeys, [app], "and labelSelector. The Deployment is accepted, but its pods"]
---
kind: Deployment
under: spec.template.spec.affinity.podAffinity.preferredDuringSchedulingIgnoredDuringExecution.0
cases:
  - [weight, 101, "must be between 1 and 100"]
  - [weight, null, "weight: Required value"]
  - [podAffinityTerm, null, "podAffinityTerm: Required value"]
---
kind: Pod
under: spec.containers.0
cases:
  - [name, null, "spec.containers[0].name: Required value"]
  - [name, Web, "a lowercase RFC 1123 label"]
  - [name, setup, 'spec.initContainers[0].name: Duplicate value: "setup"']
  - [image, "", "image: Required value"]
  - [imagePullPolicy, always, 'Unsupported value: "always"']
  - [args, --port, "args: Invalid value: \"--port\": must be a list, not a string"]
  - [ports.0.containerPort, 70000, "must be between 1 and 65535"]
  - [ports.0.name, prometheus-metrics, "must be no more than 15 characters"]
  - [ports.1.name, http, 'ports[1].name: Duplicate value: "http"']
  - [ports.1.hostPort, 80, 'ports[1].hostPort: Duplicate value: "TCP//80"']
  - [ports.0.protocol, HTTP, 'Unsupported value: "HTTP"']
  - [env.0.value, 8080, "env[0].value: Invalid value: 8080: must be a string, not a number"]
  - [env.0.name, A=b, "other than '='"]
  - [env.1.value, x, "may not be specified when `value` is not empty"]
  - [env.1.valueFrom, {}, "must specify a source"]
  - [env.1.valueFrom.fieldRef.fieldPath, spec.nodename, 'Unsupported value: "spec.nodename"']
  - [env.3.valueFrom.resourceFieldRef.resource, cpu, 'Unsupported value: "cpu"']
  - [env.4.valueFrom.configMapKeyRef.key, a/b, "a valid config key"]
  - [env.5.valueFrom.secretKeyRef.name, null, "secretKeyRef.name: Required value"]
  - [envFrom.0.secretRef, {name: web}, "may not specify more than 1 source"]
  - [resources.requests.memory, 1GB, "quantities must match the regular expression"]
  - [resources.requests.memory, 1K, "unable to parse quantity's suffix"]
  - [resources.requests.memory, 2Gi, "must be less than or equal to memory limit of 1Gi"]
  - [resources.requests.cpu, -1, "must be greater than or equal to 0"]
  - [resources.limits.gpu, 1, "must be a standard resource for containers"]
  - [resources.limits.example~com/slot, null, "Limit must be set for non overcommitable resources"]
  - [resources.limits.example~com/slot, 2, "must be equal to example.com/slot limit of 2"]
  - [resources.limits.nvidia~com/gpu, 0.5, "must be an integer"]
  - [resources.limits.hugepages-2Mi, 3Mi, "is not positive integer multiple of hugepages-2Mi"]
  - [resources, {limits: {hugepages-2Mi: 2Mi}}, "HugePages require cpu or memory"]
  - [volumeMounts.0.name, cach, 'volumeMounts[0].name: Not found: "cach"']
  - [volumeMounts.1.mountPath, /cache, 'mountPath: Duplicate value: "/cache"']
  - [volumeMounts.1.subPath, /web.conf, "must be a relative path"]
  - [volumeMounts.1.subPathExpr, a, "mutually exclusive"]
  - [volumeMounts.0.mountPropagation, Bidirectional, "only to privileged containers"]
  - [livenessProbe.httpGet, null, "must specify a handler type"]
  - [livenessProbe.tcpSocket, {port: 80}, "may not specify more than 1 handler type"]
  - [livenessProbe.httpGet.port, "8080", "must contain at least one letter"]
  - [livenessProbe.httpGet.httpHeaders.0.name, "Host:", "a valid HTTP header"]
  - [livenessProbe.successThreshold, 2, "successThreshold: Invalid value: 2: must be 1"]
  - [readinessProbe.terminationGracePeriodSeconds, 5, "must not be set for readinessProbes"]
  - [lifecycle.preStop.exec.command, [], "command: Required value"]
  - [securityContext.privileged, true, "cannot set `allowPrivilegeEscalation` to false"]
---
kind: Pod
under: spec
cases:
  - [initContainers.1.restartPolicy, null, "may not be set for init containers without"]
  - [initContainers.1.restartPolicy, Never, "startupProbe: Forbidden"]
  - [ephemeralContainers, [{name: debug, image: debug}], "cannot be set on create"]
  - [nodeName, a1, "cannot be set until all schedulingGates have been cleared"]
  - [dnsConfig, null, "must provide at least one DNS nameserver"]
  - [hostAliases.0.ip, db, "must be a valid IP address"]
  - [securityContext.runAsUser, -1, "must be between 0 and 2147483647"]
  - [securityContext.seccompProfile.type, Localhost, "localhostProfile: Required value"]
  - [volumes.2.name, logs, 'volumes[3].name: Duplicate value: "logs"']
  - [volumes.0.name, Cache, "volumes[0].name: Invalid value"]
  - [volumes.0.secret, {secretName: a}, "may not specify more than 1 volume type"]
  - [volumes.1.configMap.defaultMode, 644, "between 0 and 0777 (octal)"]
  - [volumes.4.persistentVolumeClaim, {}, "claimName: Required value"]
  - [volumes.8.ephemeral.volumeClaimTemplate.spec.accessModes, null, "at least 1 access mode"]
---
kind: StatefulSet
cases:
  - [metadata.name, db.main, "must not contain dots"]
  - [spec.serviceName, db.main, "must not contain dots"]
  - [spec.podManagementPolicy, Ordered, 'Unsupported value: "Ordered"']
  - [spec.updateStrategy.type, OnDelete, "rollingUpdate: Forbidden"]
  - [spec.volumeClaimTemplates.0.metadata.name, disk, 'Not found: "data"']
  - [spec.volumeClaimTemplates.0.spec.resources, null, "requests.storage: Required value"]
  - - metadata.name
    - a-name-that-leaves-no-room-for-the-hash-of-its-revision
    - longer than 63 characters. The StatefulSet is accepted, but its pods
---
kind: DaemonSet
under: spec
cases:
  - [updateStrategy.rollingUpdate.maxUnavailable, null, "may not be set when maxUnavailable is"]
  - [updateStrategy.rollingUpdate.maxSurge, 0, "cannot be 0 when maxSurge is 0"]
  - [template.spec.containers.0.ports.0.hostPort, 80, "must match `containerPort` when"]
  - [template.spec.containers.1.ports.0.containerPort, 9100, '"TCP//9100". The DaemonSet is accepted']
---
kind: ReplicaSet
under: spec.template.spec
cases:
  - [resources.requests.cpu, 100m, "aggregate container requests of 500m"]
  - [resources.limits.ephemeral-storage, 1Gi, 'Unsupported value: "ephemeral-storage"']
  - [containers.0.resources.limits.cpu, 3, "must be less than or equal to pod limits of 2"]
  - [resources.requests.memory, 1Mi, "requests of 512Mi. The ReplicaSet is accepted"]
---
kind: ReplicationController
cases:
  - [spec.selector.app, new, "`selector` does not match template `labels`"]
  - [metadata.generateName, Old-, "metadata.generateName: Invalid value"]
---
kind: Job
cases:
  - [spec.template.spec.restartPolicy, null, 'Required value: valid values: "OnFailure", "Never"']
  - [spec.template.spec.restartPolicy, Always, 'Unsupported value: "Always"']
  - [spec.template.spec.restartPolicy, OnFailure, "when podFailurePolicy is specified"]
  - [spec.completions, null, "when completion mode is Indexed"]
  - [spec.completionMode, null, "requires indexed completion mode"]
  - [spec.parallelism, -1, "must be greater than or equal to 0"]
  - [spec.selector, {matchLabels: {app: import}}, "`selector` not auto-generated"]
  - [spec.manualSelector, true, "spec.selector: Required value"]
---
kind: CronJob
cases:
  - [metadata.name, a-name-that-leaves-no-room-for-the-minute-of-each-job, "no more than 52"]
  - [spec.schedule, null, "spec.schedule: Required value"]
  - [spec.schedule, "0 0 0 * * *", "expected exactly 5 fields, found 6"]
  - [spec.schedule, "0 24 * * *", "end of range (24) above maximum (23)"]
  - [spec.schedule, "0 0 * * 7", "end of range (7) above maximum (6)"]
  - [spec.schedule, "0 0 0 * *", "beginning of range (0) below minimum (1)"]
  - [spec.schedule, "0 22-2 * * *", "beginning of range (22) beyond end of range (2)"]
  - [spec.schedule, "*/0 * * * *", "step of range should be a positive number"]
  - [spec.schedule, "0 0 L * *", "failed to parse int from L"]
  - [spec.schedule, "@reboot", "unrecognized descriptor"]
  - [spec.schedule, "CRON_TZ=UTC 0 0 * * *", "use timeZone field instead"]
  - [spec.jobTemplate.spec.selector, {matchLabels: {a: b}}, "`selector` will be auto-generated"]
---
kind: Service
cases:
  - [metadata.name, 1st, "a DNS-1035 label"]
  - [spec.type, Nodeport, 'Unsupported value: "Nodeport"']
  - [spec.type, ClusterIP, "may only be set for externally-accessible services"]
  - [spec.clusterIP, None, "may not be set to 'None' for NodePort services"]
  - [spec.clusterIP, none, "must be a valid IP address"]
  - [spec.loadBalancerClass, example.com/lb, "may only be used when `type` is 'LoadBalancer'"]
  - [spec.ports, null, "spec.ports: Required value"]
  - [spec.ports.0.name, null, "spec.ports[0].name: Required value"]
  - [spec.ports.0.targetPort, "80", "must contain at least one letter"]
  - [spec.ports.1, {name: again, port: 80}, "spec.ports[1].port: Duplicate value: 80"]
  - [spec.trafficDistribution, PreferZone, 'Unsupported value: "PreferZone"']
  - [spec.selector, {matchLabels: {app: web}}, "must be a string, not a map"]
  - [spec.sessionAffinityConfig.clientIP.timeoutSeconds, 0, "must be between 1 and 86400"]
  - [spec, {type: ExternalName}, "spec.externalName: Required value"]
  - [spec, {ports: [{port: 80, nodePort: 30080}]}, "may not be used when `type` is 'ClusterIP'"]
---
kind: HorizontalPodAutoscaler
under: spec
cases:
  - [maxReplicas, 1, "must be greater than or equal to `minReplicas`"]
  - [maxReplicas, null, "spec.maxReplicas: Required value"]
  - [minReplicas, 0, "must be greater than or equal to 1"]
  - [scaleTargetRef.name, null, "scaleTargetRef.name: Required value"]
  - [scaleTargetRef.apiVersion, v1, "apiVersion must specify API group"]
  - [metrics.0.resource, null, "must populate information for the given metric source"]
  - [metrics.0.resource.target.averageValue, 1, "may not set both"]
  - [metrics.1.pods.target.averageValue, 0, "must be positive"]
  - [behavior.scaleDown.policies.0.periodSeconds, 3600, "must be between 1 and 1800"]
---
kind: PodDisruptionBudget
cases:
  - [spec.maxUnavailable, 1, "minAvailable and maxUnavailable cannot be both set"]
  - [spec.minAvailable, 150%, "must not be greater than 100%"]
  - [spec.minAvailable, "2", "a valid percent string"]
---
kind: PriorityClass
cases:
  - [value, 1000000001, "maximum allowed value of a user defined priority is 1000000000"]
  - [metadata.name, system-mine, "reserved for system use only"]
---
kind: LimitRange
under: spec.limits
cases:
  - [0.defaultRequest.cpu, 1, "defaultRequest value 1 is greater than default value 500m"]
  - [0.min.cpu, 3, "min value 3 is greater than"]
  - [0.maxLimitRequestRatio.cpu, 0.5, "ratio 0.5 is less than 1"]
  - [0.type, container, 'Unsupported value: "container"']
  - [1.default, {cpu: 1}, "may not be specified when `type` is 'Pod'"]
  - [2.max, null, "either minimum or maximum storage value is required"]
---
kind: ResourceQuota
cases:
  - [spec.hard.request~cpu, 1, "must be a standard resource for quota"]
  - [spec.hard.pods, 1.5, "must be an integer"]
  - [spec.scopes, [Running], 'Unsupported value: "Running"']
---
kind: RuntimeClass
cases:
  - [handler, null, "handler: Required value"]
  - [overhead.podFixed.cpu, -1, "must be greater than or equal to 0"]
---
kind: Namespace
cases:
  - [metadata.name, shop.eu, "must not contain dots"]
---
kind: PersistentVolume
under: spec
cases:
  - [capacity, null, "spec.capacity.storage: Required value"]
  - [csi, null, "must specify a volume type"]
  - [hostPath, {path: /data}, "may not specify more than 1 volume type"]
  - [nodeAffinity, {}, "nodeAffinity.required: Required value"]
---
kind: PersistentVolumeClaim
under: spec
cases:
  - [accessModes, [RWO], 'accessModes[0]: Unsupported value: "RWO"']
  - [accessModes, [ReadWriteOncePod, ReadOnlyMany], "may not use ReadWriteOncePod with other"]
  - [resources.requests.storage, 0, "must be greater than zero"]
---
kind: StorageClass
cases:
  - [provisioner, null, "provisioner: Required value"]
  - [volumeBindingMode, WaitForConsumer, 'Unsupported value: "WaitForConsumer"']
  - [parameters.encrypted, true, "must be a string, not a boolean"]
---
kind: CSINode
cases:
  - [spec.drivers.0.nodeID, null, "nodeID: Required value"]
  - [spec.drivers.0.allocatable.count, -1, "must be greater than or equal to 0"]
---
kind: Node
cases:
  - [spec.taints.0.effect, null, "effect: Required value"]
  - [spec.taints, [{key: a, effect: NoExecute}, {key: a, effect: NoExecute}], "Duplicate value"]
  - [status.allocatable.memory, 16GB, "quantities must match the regular expression"]
  - [status.capacity.pods, -1, "must be greater than or equal to 0"]
