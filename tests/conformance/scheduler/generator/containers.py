"""What a pod asks of a node: containers, their resources and their ports."""

from tests.conformance.control_plane import Manifest
from tests.conformance.scheduler.generator import vocabulary as words
from tests.conformance.scheduler.generator.dice import Dice

_IMAGES = (*words.IMAGE_MEBIBYTES, "web", "mirror:5000/tool", "api", "absent:1")

_SUB_MILLI = "0.0001"

# Every limit, the LimitRanges' defaults included, is at least the largest ordinary request.
_ORDINARY = {
    "cpu": ("0", "10m", "50m", "100m", "0.25", "333m", "500m", _SUB_MILLI),
    "memory": ("0", "32Mi", "100M", "128Mi", "200Mi", "0.5Gi", "3e8", "1500m"),
}
_LIMITS = {"cpu": ("500m", "750m", "1"), "memory": ("512Mi", "600M", "1Gi")}
_LARGE = {
    "cpu": ("1", "1500m", "2", "3", "3500m", "3800m", "15"),
    "memory": ("1Gi", "2Gi", "3G", "7Gi", "30Gi"),
}
_SCARCE = {
    words.GPU: ("1", "1", "2", "0"),
    words.SLOT: ("1", "2"),
    words.HUGEPAGES: ("128Mi", "512Mi"),
}


def random_containers(dice: Dice, *, large: bool) -> Manifest:
    """Fields of a pod's spec."""
    containers = [_container(dice, f"main-{index}") for index in dice.times(3)]
    spec: Manifest = {"containers": containers}
    if large:
        sizes = {name: dice.choice(_LARGE[name]) for name in dice.some(list(_LARGE), 1, 2)}
        containers[0]["resources"] = {"requests": sizes, "limits": sizes}
    if dice.uses("resources", 0.15):
        count = dice.randint(1, 3)
        spec["initContainers"] = [_init_container(dice, f"init-{index}") for index in range(count)]
    if dice.uses("ports", 0.12):
        _add_ports(dice, spec)
    return spec


def pod_level_resources(dice: Dice, spec: Manifest, *, state_requests: bool) -> Manifest:
    """Large enough for that many ordinary containers, or the API server would refuse the pod."""
    containers = spec["containers"] + spec.get("initContainers", [])
    count = len(containers)
    sizes = {"cpu": f"{count}.{dice.pick(0, 25)}", "memory": f"{count}.{dice.pick(0, 5)}Gi"}
    chosen = {name: sizes[name] for name in dice.some(list(sizes), 1, 2)}
    resources = dict.fromkeys(dice.some(("requests", "limits"), 1, 2), chosen)
    # A derived pod request is summed before each container's is rounded up, and can fall short.
    requests = [each.get("resources", {}).get("requests", {}) for each in containers]
    rounded = any(each.get("cpu") == _SUB_MILLI for each in requests)
    return {**resources, "requests": sizes} if state_requests or rounded else resources


def _container(dice: Dice, name: str) -> Manifest:
    container = {"name": name, "image": dice.choice(_IMAGES)}
    return container if dice.chance(0.18) else {**container, "resources": _resources(dice)}


def _init_container(dice: Dice, name: str) -> Manifest:
    container = _container(dice, name)
    return {**container, "restartPolicy": "Always"} if dice.chance(0.45) else container


def _resources(dice: Dice) -> Manifest:
    requests = {name: dice.choice(sizes) for name, sizes in _ORDINARY.items() if dice.chance(0.75)}
    limits = {name: dice.choice(sizes) for name, sizes in _LIMITS.items() if dice.chance(0.25)}
    if dice.uses("resources", 0.05):
        dice.pick(requests, limits)[words.EPHEMERAL] = dice.pick("1Gi", "6Gi", "15Gi", "80G")
    if dice.uses("resources", 0.06):
        name = dice.choice(list(_SCARCE))
        limits[name] = dice.choice(_SCARCE[name])
        if dice.chance(0.5):
            requests[name] = limits[name]
        # Huge pages are valid only beside cpu or memory.
        requests.setdefault("memory", "64Mi")
    return {key: value for key, value in (("requests", requests), ("limits", limits)) if value}


def _add_ports(dice: Dice, spec: Manifest) -> None:
    host_network = dice.chance(0.3)
    if host_network:
        spec["hostNetwork"] = True
    for number in dice.some((80, 443), 1, 2):
        port: Manifest = {"containerPort": number}
        if dice.chance(0.3 if host_network else 0.9):
            port["hostPort"] = number
        if dice.chance(0.25):
            port["protocol"] = dice.pick("TCP", "UDP", "SCTP")
        if dice.chance(0.3):
            port["hostIP"] = dice.pick("0.0.0.0", "192.0.2.1", "192.0.2.2")
        container = dice.choice(spec["containers"] + spec.get("initContainers", []))
        container.setdefault("ports", []).append(port)
