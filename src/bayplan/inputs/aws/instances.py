"""An instance, put together from whatever EC2 and Auto Scaling say of it."""

from dataclasses import dataclass, field

from bayplan.inputs.aws.interfaces import Interface
from bayplan.inputs.aws.shapes import InstanceShape, Placement, State
from bayplan.inputs.aws.tags import SCALING_GROUP, read_tags
from bayplan.inputs.nodes.fields import Field

_GONE = ("terminated", "shutting-down", "Terminat")
_IDLE = ("stopped", "stopping", "Warmed")


@dataclass(slots=True)
class Instance:
    id: str
    written: Field | None = None
    type: str | None = None
    zone: str | None = None
    placement_group: str | None = None
    """Its name. Empty where EC2 says that it is in none."""
    placement_group_id: str | None = None
    partition: int | None = None
    subnet: str | None = None
    vpc: str | None = None
    address: str | None = None
    windows: bool = False
    gone: bool = False
    idle: bool = False
    """Stopped, or in a warm pool: it keeps its addresses but is no node."""
    scaled: bool = False
    """Auto Scaling lists it as a member of some group."""
    tags: dict[str, str] = field(default_factory=dict)
    interfaces: list[Interface] = field(default_factory=list)

    @property
    def running(self) -> bool:
        return not (self.gone or self.idle)

    @property
    def host_names(self) -> tuple[str, ...]:
        """What its Node's name may start with."""
        return (self.id, f"ip-{self.address.replace('.', '-')}") if self.address else (self.id,)

    def update(self, shape: InstanceShape, written: Field) -> None:
        state = shape.state.name if isinstance(shape.state, State) else shape.state
        states = (state or "", shape.lifecycle_state or "")
        self.written = self.written or written
        self.type = shape.instance_type or self.type
        self._place(shape)
        self._place(shape.placement or Placement())
        self.subnet = shape.subnet_id or self.subnet
        self.vpc = shape.vpc_id or self.vpc
        self.address = shape.private_ip_address or self.address
        self.windows |= (shape.platform or "").lower() == "windows"
        self.gone |= any(each.startswith(_GONE) for each in states)
        self.idle |= any(each.startswith(_IDLE) for each in states)
        self.scaled |= shape.lifecycle_state is not None
        self.tags |= read_tags(shape.tags)
        if shape.auto_scaling_group_name:
            self.tags[SCALING_GROUP] = shape.auto_scaling_group_name

    def _place(self, placement: Placement) -> None:
        self.zone = placement.availability_zone or self.zone
        if placement.group_name is not None:
            self.placement_group = placement.group_name
        self.placement_group_id = placement.group_id or self.placement_group_id
        self.partition = placement.partition_number or self.partition


def instance_id(provider_id: str | None) -> str | None:
    """From `aws:///us-west-2a/i-0123`."""
    return provider_id.rpartition("/")[2] if provider_id and provider_id[:4] == "aws:" else None
