"""Subnets, and which of them a group or a cluster is in."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from msgspec.structs import replace

from bayplan.documents import FieldPath
from bayplan.documents.diagnostics import Diagnostics
from bayplan.inputs.eks import tags as tagging
from bayplan.inputs.eks.vpc_cni import parse_cidr
from bayplan.inputs.eks.zones import more_zones, usual_zones
from bayplan.inputs.sources.terraform.references import Referent, likeliest, referents
from bayplan.inputs.sources.terraform.resources import Resource
from bayplan.inputs.specs import NodeGroupSpec, SubnetSpec, config_hint, with_unknown_value

SUBNET = "aws_subnet"
_PASS_VALUES_ON = ("aws_subnets", "time_sleep", "terraform_data", "null_resource")


def name_of(subnet: Resource) -> str:
    """A new subnet has no id, and goes by its address."""
    return subnet.address if subnet.is_sensitive("id") else subnet.text("id") or subnet.address


def tags_at(resource: Resource, *path: str | int) -> dict[str, str]:
    """Unmasked, so only for matching."""
    tags = resource.get(*path)
    return {key: str(value) for key, value in tags.items()} if isinstance(tags, dict) else {}


class Network:
    def __init__(self, resources: Sequence[Resource], region: str) -> None:
        self._region = region
        self.subnets = {each: _subnet(each) for each in resources if each.type == SUBNET}
        self._by_id = {str(each.get("id")): spec for each, spec in self.subnets.items()}
        vpcs = {each: spec.vpc or _new_vpc(each) for each, spec in self.subnets.items()}
        if len(set(vpcs.values())) > 1:  # Their blocks may overlap.
            for each, spec in self.subnets.items():
                spec.vpc = vpcs[each]

    def stated(self, resource: Resource, path: FieldPath) -> Iterator[SubnetSpec]:
        """Those whose ids are known."""
        for item in () if resource.is_unknown(*path) else resource.items(*path):
            yield self._by_id.get(str(resource.get(*item))) or SubnetSpec(resource.text(*item))

    def placed(
        self, spec: NodeGroupSpec, resource: Resource, path: FieldPath, diagnostics: Diagnostics
    ) -> NodeGroupSpec:
        """`spec` in the subnets at `path`."""
        # Being private keeps it out of the plan's other subnets, where its own have no zones.
        spec = replace(spec, private=True)
        if not resource.is_unknown(*path):
            return self._in_stated(spec, list(self.stated(resource, path)))
        found = referents(resource, *path)
        guess = [self.subnets[each] for each in likeliest(found, SUBNET)]
        reached = [each for each in found if each.resource in self.subnets]
        is_open = not guess or any(map(_may_hide_subnets, found))
        possible = [
            subnet
            for each, subnet in self.subnets.items()
            if is_open or any(referent.resource is each for referent in reached)
        ]
        spec = replace(spec, subnets=_names(guess or _largest_by_zone(possible)))
        if not is_open and (len(possible) == 1 or all(each.exact for each in reached)):
            return spec
        spec = replace(spec, subnet_candidates=_names(possible))
        if not (is_open or any(each.shared for each in reached)):
            sentence = (
                "Subnet ids are known only after apply, so these node groups are assumed to use "
                "every subnet that they refer to, or the one at their own index: {}. `subnets` on "
                "a Config's node group names the real ones."
            )
            diagnostics.assume(sentence, spec.name)
            return spec
        return with_unknown_value(
            spec,
            ("subnets", "zones"),
            "Its subnets are new, and the plan does not show which they are, so its zones are a "
            "guess.",
            config_hint(spec, "subnets: [CIDR]"),
        )

    def _in_stated(self, spec: NodeGroupSpec, subnets: Sequence[SubnetSpec]) -> NodeGroupSpec:
        spec = replace(spec, subnets=_names(subnets))
        known = list(dict.fromkeys(each.zone for each in subnets if each.zone))
        if all(each.zone for each in subnets):
            return spec
        usual = usual_zones(self._region)
        zones = more_zones((*known, *usual), 0)[: len(known) + sum(not e.zone for e in subnets)]
        return with_unknown_value(
            replace(spec, zones=zones, zones_implied=True),
            ("zones",),
            "Terraform gives only the ids of its subnets, so its zones are a guess.",
            "Add the output of `aws ec2 describe-subnets`, or a Config with "
            "`subnets: [{name: ID, cidr: CIDR, zone: ZONE}]`.",
        )


def _may_hide_subnets(referent: Referent) -> bool:
    if referent.resource is None or referent.resource.type in _PASS_VALUES_ON:
        return True
    return referent.resource.type != SUBNET and not referent.shared


def _names(subnets: Sequence[SubnetSpec]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(each.name for each in subnets))


def _largest_by_zone(subnets: Sequence[SubnetSpec]) -> list[SubnetSpec]:
    """A guess that is too small would report a shortage that may not exist."""
    by_size = sorted(subnets, key=lambda each: each.block.num_addresses if each.block else 0)
    return list({each.zone: each for each in by_size}.values())


def _new_vpc(subnet: Resource) -> str:
    found = likeliest(referents(subnet, "vpc_id"), "aws_vpc")
    return found[0].address if found else str(subnet.module)


def _subnet(resource: Resource) -> SubnetSpec:
    block, name = None, name_of(resource)
    with suppress(ValueError):  # It is unknown, sensitive or IPv6 alone.
        block = parse_cidr(resource.text("cidr_block"))
    tags = tags_at(resource, "tags_all") | tags_at(resource, "tags")
    is_public = resource.get("map_public_ip_on_launch") or tagging.is_private(tags) is False
    return SubnetSpec(
        id=None if name == resource.address else name,
        label=resource.address,
        block=block,
        zone=resource.text("availability_zone") or resource.text("availability_zone_id") or None,
        vpc=resource.text("vpc_id") or None,
        private=False if is_public else None,
        available=resource.field("available_ip_address_count").count(),
        tags=tags,
        written=resource.field("cidr_block"),
    )
