# One object of every kind that the API server accepts. Faults and mutations start from these.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: default
  labels: {app.kubernetes.io/name: web}
  annotations: {Example.com/Note: any text}
spec:
  replicas: 3
  minReadySeconds: 5
  revisionHistoryLimit: 2
  progressDeadlineSeconds: 300
  strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 0, maxUnavailable: 25%}}
  selector:
    matchLabels: {app: web}
    matchExpressions: [{key: tier, operator: In, values: [front]}]
  template:
    metadata:
      labels: {app: web, tier: front}
      annotations: {controller.kubernetes.io/pod-deletion-cost: "-5"}
    spec:
      containers:
        - name: web
          image: web:1
          ports: [{name: http, containerPort: 8080}]
          resources: {requests: {cpu: 100m, memory: 128Mi}, limits: {cpu: 0.5, memory: 1Gi}}
      nodeSelector: {kubernetes.io/os: linux}
      tolerations:
        - {key: dedicated, operator: Equal, value: web, effect: NoSchedule}
        - {operator: Exists, effect: NoExecute, tolerationSeconds: 30}
      topologySpreadConstraints:
        - maxSkew: 1
          minDomains: 3
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: DoNotSchedule
          labelSelector: {matchLabels: {app: web}}
          matchLabelKeys: [pod-template-hash]
          nodeTaintsPolicy: Honor
        - {maxSkew: 2, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway}
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions: [{key: size, operator: Gt, values: ["2"]}]
              - matchFields: [{key: metadata.name, operator: In, values: [a1]}]
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 10
              preference: {matchExpressions: [{key: disk, operator: In, values: [ssd]}]}
        podAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: topology.kubernetes.io/zone
                labelSelector: {matchExpressions: [{key: cache, operator: Exists}]}
                namespaceSelector: {}
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector: {matchLabels: {app: web}}
              namespaces: [default]
              mismatchLabelKeys: [tier]
---
apiVersion: v1
kind: Pod
metadata:
  name: web.one
  finalizers: [example.com/hold]
  ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: owner, uid: abc}]
spec:
  restartPolicy: OnFailure
  activeDeadlineSeconds: 600
  terminationGracePeriodSeconds: 10
  serviceAccountName: web
  hostname: web
  dnsPolicy: None
  dnsConfig: {nameservers: [10.0.0.2], options: [{name: ndots, value: "2"}]}
  hostAliases: [{ip: 10.0.0.9, hostnames: [db.internal]}]
  os: {name: linux}
  readinessGates: [{conditionType: example.com/ready}]
  schedulingGates: [{name: example.com/quota}]
  securityContext: {runAsUser: 1000, fsGroup: 2000, seccompProfile: {type: RuntimeDefault}}
  initContainers:
    - {name: setup, image: setup, command: [setup]}
    - {name: proxy, image: proxy, restartPolicy: Always, startupProbe: {grpc: {port: 9000}}}
  containers:
    - name: web
      image: web:1
      imagePullPolicy: IfNotPresent
      args: [--port, "8080"]
      ports:
        - {name: http, containerPort: 8080, hostPort: 80, protocol: TCP}
        - {name: metrics, containerPort: 9090}
      env:
        - {name: PORT, value: "8080"}
        - {name: NODE, valueFrom: {fieldRef: {apiVersion: v1, fieldPath: spec.nodeName}}}
        - {name: APP, valueFrom: {fieldRef: {fieldPath: "metadata.labels['app']"}}}
        - {name: CPUS, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}
        - {name: MODE, valueFrom: {configMapKeyRef: {name: web, key: mode}}}
        - {name: TOKEN, valueFrom: {secretKeyRef: {name: web, key: token, optional: true}}}
      envFrom: [{prefix: WEB_, configMapRef: {name: web}}, {secretRef: {name: web}}]
      resources:
        requests: {cpu: 1, memory: 1G, ephemeral-storage: 1Gi, example.com/slot: 1}
        limits: {memory: 1Gi, example.com/slot: 1, hugepages-2Mi: 4Mi}
      volumeMounts:
        - {name: cache, mountPath: /cache}
        - {name: config, mountPath: /etc/web, subPath: web.conf, readOnly: true}
      livenessProbe:
        httpGet: {path: /, port: http, scheme: HTTP, httpHeaders: [{name: X-Probe, value: "1"}]}
        periodSeconds: 5
        successThreshold: 1
      readinessProbe: {tcpSocket: {port: 8080}, successThreshold: 2}
      lifecycle: {preStop: {exec: {command: [sleep, "5"]}}}
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
  volumes:
    - {name: cache, emptyDir: {sizeLimit: 1Gi}}
    - {name: config, configMap: {name: web, defaultMode: 420, items: [{key: a, path: web.conf}]}}
    - {name: keys, secret: {secretName: web}}
    - {name: logs, hostPath: {path: /var/log, type: Directory}}
    - {name: data, persistentVolumeClaim: {claimName: data}}
    - {name: share, nfs: {server: files, path: /share}}
    - {name: about, downwardAPI: {items: [{path: labels, fieldRef: {fieldPath: metadata.labels}}]}}
    - name: token
      projected: {sources: [{serviceAccountToken: {path: token, expirationSeconds: 3600}}]}
    - name: scratch
      ephemeral:
        volumeClaimTemplate:
          spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  replicas: 2
  serviceName: db
  podManagementPolicy: Parallel
  ordinals: {start: 1}
  updateStrategy: {type: RollingUpdate, rollingUpdate: {partition: 1}}
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete, whenScaled: Retain}
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec:
      containers: [{name: db, image: db, volumeMounts: [{name: data, mountPath: /data}]}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 10Gi}}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent}
spec:
  updateStrategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 10%, maxUnavailable: 0}}
  selector: {matchLabels: {app: agent}}
  template:
    metadata: {labels: {app: agent}}
    spec:
      hostNetwork: true
      containers:
        - {name: agent, image: agent, ports: [{containerPort: 9100, hostPort: 9100}]}
        - {name: dns, image: dns, ports: [{containerPort: 53}, {containerPort: 53, protocol: UDP}]}
---
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: cache}
spec:
  replicas: 0
  selector: {matchLabels: {app: cache}}
  template:
    metadata: {labels: {app: cache}}
    spec:
      resources: {requests: {cpu: 1}, limits: {cpu: 2, memory: 1Gi}}
      containers:
        - {name: cache, image: cache, resources: {requests: {cpu: 500m}, limits: {memory: 512Mi}}}
---
apiVersion: v1
kind: ReplicationController
metadata: {generateName: old-}
spec:
  replicas: 1
  selector: {app: old}
  template:
    metadata: {labels: {app: old}}
    spec: {containers: [{name: old, image: old}]}
---
apiVersion: batch/v1
kind: Job
metadata: {name: import}
spec:
  completionMode: Indexed
  completions: 4
  parallelism: 2
  backoffLimitPerIndex: 1
  activeDeadlineSeconds: 60
  ttlSecondsAfterFinished: 0
  podFailurePolicy: {rules: [{action: FailJob, onExitCodes: {operator: In, values: [42]}}]}
  template:
    spec: {restartPolicy: Never, containers: [{name: import, image: import}]}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: report}
spec:
  schedule: "*/15 2-4 1,15 jan-jun MON"
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 60
  successfulJobsHistoryLimit: 1
  jobTemplate:
    spec:
      backoffLimit: 2
      template:
        spec: {restartPolicy: OnFailure, containers: [{name: report, image: report}]}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  type: NodePort
  selector: {app: web}
  externalTrafficPolicy: Local
  internalTrafficPolicy: Cluster
  trafficDistribution: PreferClose
  sessionAffinity: ClientIP
  sessionAffinityConfig: {clientIP: {timeoutSeconds: 60}}
  ports:
    - {name: http, port: 80, targetPort: http, appProtocol: http}
    - {name: dns, port: 53, targetPort: 5353, protocol: UDP}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: web}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - {type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 70}}}
    - {type: Pods, pods: {metric: {name: calls}, target: {type: AverageValue, averageValue: 1k}}}
    - {type: External, external: {metric: {name: queue}, target: {type: Value, value: 30}}}
  behavior:
    scaleDown:
      stabilizationWindowSeconds: 60
      selectPolicy: Min
      policies: [{type: Pods, value: 1, periodSeconds: 60}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: web}
spec:
  minAvailable: 50%
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector: {matchLabels: {app: web}}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: urgent}
value: 1000000000
preemptionPolicy: Never
globalDefault: false
---
apiVersion: v1
kind: LimitRange
metadata: {name: defaults}
spec:
  limits:
    - type: Container
      min: {cpu: 10m}
      defaultRequest: {cpu: 100m}
      default: {cpu: 500m, memory: 256Mi}
      max: {cpu: 2}
      maxLimitRequestRatio: {cpu: 10}
    - {type: Pod, max: {memory: 4Gi}}
    - {type: PersistentVolumeClaim, max: {storage: 1Ti}}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: team}
spec:
  hard: {pods: 10, requests.cpu: 4, limits.memory: 8Gi, requests.example.com/slot: 2}
  scopes: [NotTerminating]
  scopeSelector: {matchExpressions: [{scopeName: PriorityClass, operator: In, values: [urgent]}]}
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: {name: sandbox}
handler: runsc
overhead: {podFixed: {cpu: 250m}}
scheduling: {nodeSelector: {sandbox: "true"}, tolerations: [{key: sandbox, operator: Exists}]}
---
apiVersion: v1
kind: Namespace
metadata: {name: shop, labels: {team: shop}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: disk}
spec:
  capacity: {storage: 10Gi}
  accessModes: [ReadWriteOnce]
  persistentVolumeReclaimPolicy: Retain
  storageClassName: gp3
  csi: {driver: ebs.csi.aws.com, volumeHandle: vol-1}
  nodeAffinity:
    required: {nodeSelectorTerms: [{matchExpressions: [{key: zone, operator: In, values: [a]}]}]}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec:
  accessModes: [ReadWriteOncePod]
  volumeMode: Filesystem
  storageClassName: gp3
  resources: {requests: {storage: 10Gi}}
  selector: {matchLabels: {disk: fast}}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: gp3}
provisioner: ebs.csi.aws.com
parameters: {type: gp3}
reclaimPolicy: Delete
volumeBindingMode: WaitForFirstConsumer
allowedTopologies: [{matchLabelExpressions: [{key: zone, values: [a, b]}]}]
---
apiVersion: storage.k8s.io/v1
kind: CSINode
metadata: {name: a1}
spec:
  drivers: [{name: ebs.csi.aws.com, nodeID: i-1, topologyKeys: [zone], allocatable: {count: 25}}]
---
apiVersion: v1
kind: Node
metadata: {name: a1, labels: {topology.kubernetes.io/zone: a, node-role.kubernetes.io/web: ""}}
spec:
  unschedulable: false
  taints: [{key: dedicated, value: web, effect: NoSchedule}]
status:
  capacity: {cpu: 4, memory: 16Gi, pods: 110}
  allocatable: {cpu: 3920m, memory: 15Gi, pods: 110}
