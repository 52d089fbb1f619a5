# What `bayplan rebalance --apply` needs on top of deploy/snapshot/rbac.yaml. Bind both roles:
#
#   kubectl create clusterrolebinding bayplan-snapshot --clusterrole bayplan-snapshot --group ops
#   kubectl create clusterrolebinding bayplan-rebalance --clusterrole bayplan-rebalance --group ops
#
# It cannot delete a pod, so every eviction is subject to the PodDisruptionBudgets.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bayplan-rebalance
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
