apiVersion: apps/v1
kind: Deployment
metadata:
  name: bayplan-controller
  namespace: bayplan
spec:
  replicas: 1
  # Two controllers with different Configs would undo each other's slots.
  strategy:
    type: Recreate
  selector:
    matchLabels:
      app.kubernetes.io/name: bayplan-controller
  template:
    metadata:
      labels:
        app.kubernetes.io/name: bayplan-controller
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9797"
    spec:
      serviceAccountName: bayplan-controller
      # No tainted node takes a pod until this runs.
      priorityClassName: system-cluster-critical
      # CoreDNS may itself be waiting for the taint to go, so EC2 is found with the node's resolver.
      dnsPolicy: Default
      enableServiceLinks: false
      terminationGracePeriodSeconds: 10
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
      - key: bayplan/startup
        operator: Exists
      - key: CriticalAddonsOnly
        operator: Exists
      # Leave a dead node after 30 s, not the usual 300.
      - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 30}
      - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 30}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
      - name: controller
        # Build it from the Dockerfile, and point this at your registry in an overlay.
        image: bayplan:0.1.0
        args:
        - controller
        - /etc/bayplan/config.yaml
        - --listen=[$(POD_IP)]:9797
        env:
        - name: POD_IP
          valueFrom:
            fieldRef:
              fieldPath: status.podIP
        # Credentials come from Pod Identity or IRSA, never from the node's own role.
        - name: AWS_EC2_METADATA_DISABLED
          value: "true"
        ports:
        - name: http
          containerPort: 9797
        startupProbe:
          httpGet: {path: /healthz, port: http}
          periodSeconds: 2
          failureThreshold: 30
        livenessProbe:
          httpGet: {path: /healthz, port: http}
          timeoutSeconds: 5
        readinessProbe:
          httpGet: {path: /readyz, port: http}
          timeoutSeconds: 5
        resources:
          requests: {cpu: 50m, memory: 192Mi}
          limits: {memory: 512Mi}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop: [ALL]
        volumeMounts:
        - name: config
          mountPath: /etc/bayplan
          readOnly: true
      volumes:
      - name: config
        configMap:
          name: bayplan-config
