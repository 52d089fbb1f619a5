apiVersion: eksctl.io/v1alpha5
kind: ClusterConfig
metadata:
  name: shop
  region: us-west-2
  version: "1.34"
vpc:
  subnets:
    private:
      us-west-2a: {id: subnet-0a, cidr: 10.0.0.0/26}
      us-west-2b: {id: subnet-0b, cidr: 10.0.0.64/26}
      us-west-2c: {id: subnet-0c, cidr: 10.0.0.128/26}
managedNodeGroups:
- name: apps
  instanceType: m5a.xlarge
  privateNetworking: true
  availabilityZones: [us-west-2a, us-west-2b]
  desiredCapacity: 2
  maxSize: 4
- name: batch
  instanceType: m5.large
  privateNetworking: true
  availabilityZones: [us-west-2c]
  desiredCapacity: 1
  taints:
  - {key: team, value: batch, effect: NoSchedule}
