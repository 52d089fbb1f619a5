"""The eksctl `preBootstrapCommands` that label a node with its partition.

They are only ever written into the user's file. `inputs.nodes.eksctl.bootstrap` reads them back.
"""

from bayplan.inputs.nodes import eks
from bayplan.inputs.placement.rack_labels import group_label
from bayplan.model.names import GROUP_LABEL, RACK_LABEL

_LONGEST_GROUP = 36
"""A label's 63 characters, less the name of a Local Zone, the number and two dots."""

_ASK = """\
# Labels the node with its rack. If a look-up fails, the node joins without the labels.
set -eu
imds=http://169.254.169.254/latest
token=$(curl -fsS --retry 5 -X PUT "$imds/api/token" -H "X-aws-ec2-metadata-token-ttl-seconds: 60")
auth="X-aws-ec2-metadata-token: $token"
zone=$(curl -fsS --retry 5 -H "$auth" "$imds/meta-data/placement/availability-zone")
number=$(curl -fsS --retry 5 -H "$auth" "$imds/meta-data/placement/partition-number")
"""
_TELL_KUBELET = {
    eks.AL2023: """\
mkdir -p /etc/eks/nodeadm.d
cat > /etc/eks/nodeadm.d/rack-labels.yaml <<LABELS
apiVersion: node.eks.aws/v1alpha1
kind: NodeConfig
spec:
  kubelet:
    flags:
    - {flag}
LABELS
""",
    # A managed group may not replace the call of bootstrap.sh, so this adds to its arguments from
    # within, just before it writes them out. kubelet adds up repeated --node-labels.
    eks.AL2: """\
flag={flag}
sed -i "/^if .*-n .*KUBELET_EXTRA_ARGS/i KUBELET_EXTRA_ARGS+=' $flag'" /etc/eks/bootstrap.sh
""",
}
FAMILIES = tuple(_TELL_KUBELET)


def partition_script(family: str, placement_group: str) -> str:
    """The group's name is written in as a valid label value, which is also safe in a shell."""
    group = group_label(placement_group)
    short = group[-_LONGEST_GROUP:].lstrip("-_.")
    flag = f"--node-labels={GROUP_LABEL}={group},{RACK_LABEL}=$zone.{short}.$number"
    return _ASK + _TELL_KUBELET[family].format(flag=flag)
