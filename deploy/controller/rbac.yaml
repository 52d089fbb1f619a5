apiVersion: v1
kind: ServiceAccount
metadata:
  name: bayplan-controller
  namespace: bayplan
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bayplan-controller
rules:
# patch: the labels and the start-up taint.
- apiGroups: [""]
  resources: [nodes]
  verbs: [get, list, watch, patch]
# Slots. Without slot rules, this and the next rule can go.
- apiGroups: [""]
  resources: [nodes/status]
  verbs: [patch]
# To count the slots in use on a node before changing them.
- apiGroups: [""]
  resources: [pods]
  verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: bayplan-controller
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: bayplan-controller
subjects:
- kind: ServiceAccount
  name: bayplan-controller
  namespace: bayplan
---
# Kubernetes keeps Events about nodes in the namespace `default`.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: bayplan-controller
  namespace: default
rules:
- apiGroups: [""]
  resources: [events]
  verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: bayplan-controller
  namespace: default
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: bayplan-controller
subjects:
- kind: ServiceAccount
  name: bayplan-controller
  namespace: bayplan
