"""Adds or repairs the eksctl `preBootstrapCommands` that label a node with its partition.

The script is only written into the user's file, never run. `inputs.eks.boot_scripts` reads it back.
"""

import re
from collections.abc import Iterator

from bayplan.inputs.eks import amis
from bayplan.inputs.eks.boot_scripts import kubelet_flags
from bayplan.inputs.infrastructure.rack_labels import group_label
from bayplan.model.names import GROUP_LABEL, RACK_LABEL
from bayplan.model.placement_groups import PARTITION
from bayplan.model.wording import listed
from bayplan.remedies.candidate import Candidate, FixTarget, node_remedy
from bayplan.remedies.edits.edit import REMOVE, Edit
from bayplan.remedies.nodes.definitions import (
    OVERRIDE_BOOTSTRAP,
    PRE_BOOTSTRAP,
    SourceMapping,
    bootstrap_commands,
    eksctl_groups,
)

_COST = "Only new nodes get the label, so a group that exists must be replaced."
_NEEDS_NODEADM_FOLDER = f" {amis.AL2023} needs an image of v20251023 or later."
_LABELS_VALUE = re.compile(rf"""(?<={RACK_LABEL}=)(?:\$\([^()]*\)|[^\s,"'])+""")
_SLASH_OUTSIDE_A_COMMAND = re.compile(r"(\$\([^()]*\)|\$\{[^{}]*\})|/")
_ONLY_LABELS = re.compile(
    r"""(?:\#.*|set\ -\w+(?:\ \w+)?|(?:source|\.)\ \S+/bootstrap\.helper\.sh
    |\w+="?\$\(get_metadata\ placement/[a-z-]+\)"?
    |/etc/eks/bootstrap\.sh\ \S+(?:\ --container-runtime\ containerd)?
     \ --kubelet-extra-args\ "--node-labels=[^\s"]+")?""",
    re.VERBOSE,
)

_MAX_GROUP_LENGTH = 36
"""A label's 63 characters, less the name of a Local Zone, the number and two dots."""

_READ_PLACEMENT = """\
# Labels the node with its rack. If a look-up fails, the node joins without the labels.
set -eu
imds=http://169.254.169.254/latest
token=$(curl -fsS --retry 5 -X PUT "$imds/api/token" -H "X-aws-ec2-metadata-token-ttl-seconds: 60")
auth="X-aws-ec2-metadata-token: $token"
zone=$(curl -fsS --retry 5 -H "$auth" "$imds/meta-data/placement/availability-zone")
number=$(curl -fsS --retry 5 -H "$auth" "$imds/meta-data/placement/partition-number")
"""
_SET_KUBELET_FLAG = {
    amis.AL2023: """\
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
    amis.AL2: """\
flag={flag}
sed -i "/^if .*-n .*KUBELET_EXTRA_ARGS/i KUBELET_EXTRA_ARGS+=' $flag'" /etc/eks/bootstrap.sh
""",
}
_AMI_FAMILIES = tuple(_SET_KUBELET_FLAG)


@node_remedy("partition labels at boot")
def label_partitions(target: FixTarget) -> Iterator[Candidate]:
    """All groups at once: a rule by rack needs the label on every node."""
    groups = eksctl_groups(target.workspace)
    if target.finding.code in ("invalid", "ignored-setting"):
        groups = {n: g for n, g in groups.items() if target.finding.object == f"nodegroup/{n}"}
    elif target.finding.code != "unknown-domain" and RACK_LABEL not in target.finding.message:
        return
    edits = {name: list(_edits(target, group)) for name, group in groups.items()}
    if changed := [name for name in groups if edits[name]]:
        on_al2023 = any(_family(groups[name]) == amis.AL2023 for name in changed)
        yield Candidate(
            f"label {listed(changed)} with {RACK_LABEL} at boot",
            tuple(edit for name in changed for edit in edits[name]),
            _COST + (_NEEDS_NODEADM_FOLDER if on_al2023 else ""),
        )


def partition_script(family: str, placement_group: str) -> str:
    """The group's name is written in as a valid label value, which is also safe in a shell."""
    group = group_label(placement_group)
    short = group[-_MAX_GROUP_LENGTH:].lstrip("-_.")
    flag = f"--node-labels={GROUP_LABEL}={group},{RACK_LABEL}=$zone.{short}.$number"
    return _READ_PLACEMENT + _SET_KUBELET_FLAG[family].format(flag=flag)


def _family(group: SourceMapping) -> str | None:
    return amis.ami_family(str(group.data.get("amiFamily") or amis.AL2023))


def _edits(target: FixTarget, group: SourceMapping) -> Iterator[Edit]:
    family, placement = _family(group), _partition_group(target, group)
    if family is None or family not in _AMI_FAMILIES or placement is None:
        return
    script = partition_script(family, placement)
    commands = group.data.get(PRE_BOOTSTRAP)
    appended = group.edit(
        (PRE_BOOTSTRAP, len(commands) if isinstance(commands, list) else 0), script
    )
    attempts = [
        (path, text) for path, text in bootstrap_commands(group) if f"{RACK_LABEL}=" in text
    ]
    if not attempts:
        yield appended
    for path, text in attempts:
        if path == (OVERRIDE_BOOTSTRAP,) and family == amis.AL2023 and _only_labels(text):
            yield from (group.edit(path, REMOVE), appended)
        elif text in (
            partition_script(other, placement) for other in _AMI_FAMILIES if other != family
        ):
            yield group.edit(path, script)
        elif (corrected := _LABELS_VALUE.sub(_with_dots, text)) != text:
            yield group.edit(path, corrected)


def _partition_group(target: FixTarget, group: SourceMapping) -> str | None:
    """Its placement group, unless that is known to have no partitions."""
    placement = group.data.get("placement")
    name = placement.get("groupName") if isinstance(placement, dict) else None
    strategies = {each.name: each.strategy for each in target.cluster.placement_groups}
    is_suited = isinstance(name, str) and strategies.get(name) in (None, PARTITION)
    return name if name and is_suited else None


def _only_labels(script: str) -> bool:
    """Whether the script does nothing but look up the placement and pass it to kubelet."""
    lines = (" ".join(line.split()) for line in script.replace("\\\n", "").splitlines())
    pairs = (pair for flag in kubelet_flags(script) for pair in flag.values)
    keys = {pair.partition("=")[0] for pair in pairs} - {"${NODE_LABELS}"}
    return all(map(_ONLY_LABELS.fullmatch, lines)) and keys <= {GROUP_LABEL, RACK_LABEL}


def _with_dots(value: re.Match[str]) -> str:
    """A label's value cannot hold a slash."""
    return _SLASH_OUTSIDE_A_COMMAND.sub(lambda found: found[1] or ".", value[0])
