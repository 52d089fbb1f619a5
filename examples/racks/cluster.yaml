# Nine nodes in a partition placement group, each labelled with its rack. Make the group first:
#   aws ec2 create-placement-group --group-name edge --strategy partition --partition-count 7
apiVersion: eksctl.io/v1alpha5
kind: ClusterConfig
metadata:
  name: racks
  region: eu-west-1
  version: "1.34"
availabilityZones: [eu-west-1a, eu-west-1b, eu-west-1c]
managedNodeGroups:
- name: edge
  amiFamily: AmazonLinux2023  # v20251023 or later, which reads nodeadm.d
  instanceType: m6i.large
  minSize: 9
  desiredCapacity: 9
  maxSize: 24  # more than the 21 that a spread group would hold in three zones
  placement:
    groupName: edge
  preBootstrapCommands:
  # Partition 1 is different hardware in each zone, so the zone is part of the label.
  # A label's value cannot contain "/".
  - |
    imds=http://169.254.169.254/latest
    token=$(curl -fsS -X PUT "$imds/api/token" -H "X-aws-ec2-metadata-token-ttl-seconds: 30")
    auth="X-aws-ec2-metadata-token: $token"
    zone=$(curl -fsS -H "$auth" "$imds/meta-data/placement/availability-zone")
    group=$(curl -fsS -H "$auth" "$imds/meta-data/placement/group-name")
    number=$(curl -fsS -H "$auth" "$imds/meta-data/placement/partition-number")
    mkdir -p /etc/eks/nodeadm.d
    cat > /etc/eks/nodeadm.d/rack-labels.yaml <<LABELS
    apiVersion: node.eks.aws/v1alpha1
    kind: NodeConfig
    spec:
      kubelet:
        flags:
        - --node-labels=placement/group-name=$group,placement/partition=$zone.$group.$number
    LABELS
