# Nine nodes in one zone, each labelled at boot with its partition. The label has a mistake.
apiVersion: eksctl.io/v1alpha5
kind: ClusterConfig
metadata:
  name: portal
  region: eu-west-1
  version: "1.32"
availabilityZones: [eu-west-1a, eu-west-1b]
nodeGroups:
- name: front
  amiFamily: AmazonLinux2
  instanceType: m6i.large
  availabilityZones: [eu-west-1a]
  desiredCapacity: 9
  maxSize: 12
  placement:
    groupName: front
  overrideBootstrapCommand: |
    #!/bin/bash
    source /var/lib/cloud/scripts/eksctl/bootstrap.helper.sh
    number=$(get_metadata placement/partition-number)
    /etc/eks/bootstrap.sh portal --kubelet-extra-args "--node-labels=$NODE_LABELS,placement/partition=front/$number"
