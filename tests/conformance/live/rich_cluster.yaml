# Something of every kind that a snapshot lists. CANARY marks all that must stay out of one.
apiVersion: v1
kind: Namespace
metadata:
  name: shop
  labels: {team: shop}
  annotations: {owner: CANARY-owner}
---
apiVersion: v1
kind: Secret
metadata: {name: db, namespace: shop}
stringData: {password: CANARY-secret}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings, namespace: shop}
data: {mode: CANARY-config}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: payments
  namespace: shop
  labels: {guarded: "yes"}
  annotations: {eks.amazonaws.com/role-arn: CANARY-role}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: urgent}
value: 1000
description: CANARY-description
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: {name: sandbox}
handler: runsc
overhead: {podFixed: {cpu: 50m}}
---
apiVersion: v1
kind: LimitRange
metadata: {name: bounds, namespace: shop}
spec:
  limits: [{type: Container, defaultRequest: {cpu: 100m, memory: 64Mi}}]
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: team, namespace: shop}
spec:
  hard: {pods: "40"}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: gp3
  annotations: {storageclass.kubernetes.io/is-default-class: "true"}
provisioner: ebs.csi.aws.com
volumeBindingMode: WaitForFirstConsumer
parameters: {restuserkey: CANARY-parameter}
---
apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata: {name: ebs.csi.aws.com}
spec: {attachRequired: true}
---
apiVersion: storage.k8s.io/v1
kind: CSINode
metadata: {name: a1}
spec:
  drivers: [{name: ebs.csi.aws.com, nodeID: a1, allocatable: {count: 25}}]
---
apiVersion: storage.k8s.io/v1
kind: CSIStorageCapacity
metadata: {name: gp3-a, namespace: kube-system}
storageClassName: gp3
capacity: 1Ti
nodeTopology: {matchLabels: {topology.kubernetes.io/zone: us-west-2a}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: disk}
spec:
  storageClassName: gp3
  accessModes: [ReadWriteOnce]
  capacity: {storage: 1Gi}
  mountOptions: [password=CANARY-mount]
  csi: {driver: ebs.csi.aws.com, volumeHandle: vol-1, volumeAttributes: {key: CANARY-attribute}}
  nodeAffinity:
    required:
      nodeSelectorTerms:
        - matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [us-west-2a]}]
---
apiVersion: storage.k8s.io/v1
kind: VolumeAttachment
metadata: {name: disk}
spec: {attacher: ebs.csi.aws.com, nodeName: a1, source: {persistentVolumeName: disk}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: aws-node, namespace: kube-system}
spec:
  selector: {matchLabels: {k8s-app: aws-node}}
  template:
    metadata: {labels: {k8s-app: aws-node}}
    spec:
      hostNetwork: true
      priorityClassName: system-node-critical
      tolerations: [{operator: Exists}]
      containers:
        - name: aws-node
          image: amazon-k8s-cni:v1.19.0
          ports: [{containerPort: 61678}]
          resources: {requests: {cpu: 25m}}
          securityContext: {capabilities: {add: [NET_ADMIN]}}
          env:
            - {name: WARM_IP_TARGET, value: "3"}
            - {name: AWS_VPC_K8S_CNI_CUSTOM_NETWORK_CFG, value: "true"}
            - {name: ENI_CONFIG_ANNOTATION_DEF, value: example.com/pod-subnet}
            - {name: ENABLE_POD_ENI, value: "true"}
            - {name: AWS_SECRET_ACCESS_KEY, value: CANARY-aws}
            - {name: HTTPS_PROXY, value: "http://user:CANARY-proxy@proxy"}
            - {name: MY_NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: shop
  annotations: {bayplan/waive: "hints-off: known", note: CANARY-note}
spec:
  replicas: 4
  selector: {matchLabels: {app: web}}
  strategy: {rollingUpdate: {maxSurge: 2, maxUnavailable: 0}}
  template:
    metadata:
      labels: {app: web}
      annotations:
        karpenter.sh/do-not-disrupt: "true"
        ad.datadoghq.com/web.instances: '[{"password": "CANARY-check"}]'
        sidecar.istio.io/inject: "false"
    spec:
      priorityClassName: urgent
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: DoNotSchedule
          labelSelector: {matchLabels: {app: web}}
      initContainers:
        - {name: proxy, image: "proxy:1", restartPolicy: Always, args: [--key=CANARY-init]}
      containers:
        - name: web
          image: web:1
          command: [serve, --password=CANARY-command]
          args: [--token, CANARY-argument]
          ports: [{containerPort: 80, name: http}]
          resources: {requests: {cpu: "0.2", memory: 512Mi}}
          env:
            - {name: PASSWORD, value: CANARY-variable}
            - {name: WARM_IP_TARGET, value: CANARY-not-the-cni}
            - {name: DB, valueFrom: {secretKeyRef: {name: db, key: password}}}
          envFrom: [{configMapRef: {name: settings}}]
          livenessProbe: {exec: {command: [check, CANARY-probe]}}
          readinessProbe:
            httpGet: {port: http, httpHeaders: [{name: Authorization, value: CANARY-header}]}
          startupProbe: {httpGet: {port: 80, path: "/ready?token=CANARY-query"}}
          lifecycle: {preStop: {exec: {command: [leave, CANARY-hook]}}}
          volumeMounts: [{name: scratch, mountPath: /tmp}]
      volumes:
        - {name: scratch, emptyDir: {}}
        - {name: settings, configMap: {name: settings}}
        - {name: vault, csi: {driver: vault.example.com, volumeAttributes: {token: CANARY-csi}}}
        - {name: flex, flexVolume: {driver: a/b, options: {password: CANARY-flex}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: proxy, namespace: shop}
spec:
  replicas: 3
  selector: {matchLabels: {app: proxy}}
  template:
    metadata: {labels: {app: proxy}}
    spec:
      runtimeClassName: sandbox
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: proxy}}}
      containers: [{name: proxy, image: "proxy:1"}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: payments, namespace: shop}
spec:
  selector: {matchLabels: {app: payments}}
  template:
    metadata: {labels: {app: payments}}
    spec:
      serviceAccountName: payments
      containers: [{name: payments, image: "payments:1", resources: {requests: {cpu: "500"}}}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db, namespace: shop}
spec:
  serviceName: db
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec:
      containers: [{name: db, image: "db:1", env: [{name: PASSWORD, value: CANARY-db}]}]
  volumeClaimTemplates:
    - metadata: {name: data, annotations: {backup-key: CANARY-claim}}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: migrate, namespace: shop}
spec:
  template:
    spec:
      restartPolicy: Never
      containers: [{name: migrate, image: "db:1", args: [CANARY-job]}]
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: report, namespace: shop}
spec:
  schedule: "0 3 * * *"
  jobTemplate:
    metadata: {annotations: {hook: CANARY-cron-annotation}}
    spec:
      template:
        spec:
          restartPolicy: OnFailure
          containers: [{name: report, image: "report:1", env: [{name: KEY, value: CANARY-cron}]}]
---
apiVersion: v1
kind: ReplicationController
metadata: {name: legacy, namespace: shop}
spec:
  selector: {app: legacy}
  template:
    metadata: {labels: {app: legacy}}
    spec:
      containers: [{name: legacy, image: "legacy:1", command: [CANARY-legacy]}]
---
apiVersion: v1
kind: Pod
metadata:
  name: debug
  namespace: shop
  annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: "false", why: CANARY-pod}
spec:
  containers: [{name: shell, image: "shell:1", env: [{name: KEY, value: CANARY-bare}]}]
  volumes: [{name: host, hostPath: {path: /var/log}}]
---
apiVersion: v1
kind: Service
metadata:
  name: web
  namespace: shop
  annotations:
    service.kubernetes.io/topology-mode: Auto
    service.beta.kubernetes.io/aws-load-balancer-ssl-cert: CANARY-certificate
spec:
  selector: {app: web}
  ports: [{port: 80, targetPort: http}]
---
apiVersion: v1
kind: Service
metadata: {name: proxy, namespace: shop}
spec:
  selector: {app: proxy}
  internalTrafficPolicy: Local
  ports: [{port: 80}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: web, namespace: shop}
spec:
  minAvailable: 100%
  selector: {matchLabels: {app: web}}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: web, namespace: shop}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  minReplicas: 2
  maxReplicas: 12
---
# Its selector matches no object, so the API server never calls it.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: injector}
webhooks:
  - name: injector.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {url: "https://127.0.0.1:9/CANARY-webhook"}
    objectSelector: {matchLabels: {never: set}}
    rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: batch}
spec:
  limits: {cpu: "64"}
  template:
    metadata: {labels: {pool: batch}, annotations: {key: CANARY-pool}}
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
      requirements: [{key: karpenter.k8s.aws/instance-family, operator: In, values: [m5]}]
      taints: [{key: batch, effect: NoSchedule}]
---
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata: {name: default}
spec:
  amiSelectorTerms: [{alias: bottlerocket@latest}]
  kubelet: {maxPods: 40}
  blockDeviceMappings: [{deviceName: /dev/xvdb, ebs: {volumeSize: 50Gi, kmsKeyID: CANARY-kms}}]
  userData: CANARY-user-data
  tags: {owner: CANARY-tag}
---
apiVersion: crd.k8s.amazonaws.com/v1alpha1
kind: ENIConfig
metadata: {name: pods-a}
spec: {subnet: subnet-0000000a}
---
apiVersion: crd.k8s.amazonaws.com/v1alpha1
kind: ENIConfig
metadata: {name: pods-b}
spec: {subnet: subnet-0000000b}
---
apiVersion: vpcresources.k8s.aws/v1beta1
kind: SecurityGroupPolicy
metadata: {name: guarded, namespace: shop}
spec:
  serviceAccountSelector: {matchLabels: {guarded: "yes"}}
  securityGroups: {groupIds: [sg-1]}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: proxy, namespace: shop}
spec:
  scaleTargetRef: {name: proxy}
  triggers: [{type: rabbitmq, metadata: {host: "amqp://user:CANARY-trigger@queue"}}]
---
apiVersion: autoscaling.k8s.io/v1
kind: VerticalPodAutoscaler
metadata: {name: db, namespace: shop}
spec:
  targetRef: {apiVersion: apps/v1, kind: StatefulSet, name: db}
  updatePolicy: {updateMode: Auto}
---
apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata: {name: canary, namespace: shop}
spec:
  replicas: 2
  selector: {matchLabels: {app: canary}}
  strategy:
    canary:
      maxSurge: 1
      steps:
        - setWeight: 20
        - analysis: {args: [{name: key, value: CANARY-analysis}]}
  template:
    metadata: {labels: {app: canary}}
    spec:
      containers: [{name: canary, image: "canary:1", env: [{name: KEY, value: CANARY-argo}]}]
