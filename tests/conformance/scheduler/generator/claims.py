"""The volumes of pods, and the claims and PersistentVolumes behind them."""

from collections.abc import Sequence

from tests.conformance.control_plane import Manifest
from tests.conformance.scheduler.generator import storage
from tests.conformance.scheduler.generator import vocabulary as words
from tests.conformance.scheduler.generator.dice import Dice


class Claims:
    """Hands out volumes, and gathers in `objects` what must exist for them."""

    def __init__(self, dice: Dice, nodes: Sequence[str]) -> None:
        self.objects: list[Manifest] = []
        self._dice = dice
        self._nodes = nodes
        self._names: dict[str, list[str]] = {}

    def volumes(self, namespace: str) -> list[Manifest]:
        return [
            {"name": f"data-{index}", **self._source(namespace)} for index in self._dice.times(3)
        ]

    def _source(self, namespace: str) -> Manifest:
        dice = self._dice
        if dice.chance(0.17):
            disk = {"volumeID": dice.pick("vol-1", "vol-1", "vol-2"), "readOnly": dice.chance(0.3)}
            return {"awsElasticBlockStore": disk}
        if dice.chance(0.02):
            return {"ephemeral": {"volumeClaimTemplate": {"spec": self._claim_spec()}}}
        if dice.chance(0.02):
            return {"persistentVolumeClaim": {"claimName": "missing"}}
        known = self._names.setdefault(namespace, [])
        if known and dice.chance(0.25):
            return {"persistentVolumeClaim": {"claimName": dice.choice(known)}}
        known.append(self._new_claim(namespace))
        return {"persistentVolumeClaim": {"claimName": known[-1]}}

    def _new_claim(self, namespace: str) -> str:
        name = f"claim-{len(self.objects)}"
        spec, status = self._claim_spec(), {"phase": "Pending"}
        claim = words.manifest(
            "v1", "PersistentVolumeClaim", name, namespace, spec=spec, status=status
        )
        self.objects.append(claim)
        if self._dice.chance(0.55):
            self._bind(claim)
        else:
            self._leave_unbound(claim)
        if self._dice.chance(0.025):
            claim["metadata"] |= {
                "finalizers": ["example.com/hold"],
                "deletionGracePeriodSeconds": 0,
            }
        return name

    def _claim_spec(self) -> Manifest:
        return {
            "accessModes": ["ReadWriteOnce"],
            "resources": {"requests": {"storage": self._dice.pick("1Gi", "5Gi", "10Gi")}},
            "storageClassName": "zonal",
        }

    def _bind(self, claim: Manifest) -> None:
        dice, metadata, spec = self._dice, claim["metadata"], claim["spec"]
        spec["volumeName"] = f"volume-of-{metadata['name']}"
        if dice.chance(0.3):
            spec["accessModes"] = ["ReadWriteOncePod"]
        if dice.chance(0.97):
            metadata["annotations"] = {"pv.kubernetes.io/bind-completed": "yes"}
            claim["status"]["phase"] = "Bound"
        if dice.chance(0.1):
            claim["status"]["phase"] = dice.pick("Lost", "Bound", "Bound")
            return
        self.objects.append(self._bound_volume(claim))
        if dice.chance(0.15):
            self.objects.append(storage.attachment(spec["volumeName"], dice.choice(self._nodes)))

    def _bound_volume(self, claim: Manifest) -> Manifest:
        dice, spec = self._dice, claim["spec"]
        owner = {key: claim["metadata"][key] for key in ("namespace", "name")}
        volume = storage.volume(
            spec["volumeName"], "zonal", claimRef=owner, accessModes=spec["accessModes"]
        )
        zones = dice.some(words.ZONES[:3], 1, 2)
        if dice.chance(0.4):
            volume["spec"]["nodeAffinity"] = storage.pinned_to(words.ZONE, zones)
        elif dice.chance(0.6):
            labels = {dice.pick(words.ZONE, words.ZONE, words.BETA_ZONE): "__".join(zones)}
            if dice.chance(0.3):
                labels[words.REGION] = dice.pick("region-1", "region-1", "region-2")
            volume["metadata"]["labels"] = labels
        return volume

    def _leave_unbound(self, claim: Manifest) -> None:
        dice, spec = self._dice, claim["spec"]
        spec["storageClassName"] = dice.pick("zonal", "fenced", "static", "static", "lvm", "lvm")
        if dice.chance(0.08):
            spec["storageClassName"] = dice.pick("immediate", "unknown", "")
        if dice.chance(0.15):
            selected = {"volume.kubernetes.io/selected-node": dice.choice(self._nodes)}
            claim["metadata"]["annotations"] = selected
        if dice.chance(0.15):
            spec["selector"] = {"matchLabels": {"speed": "fast"}}
        if dice.chance(0.15):
            spec["accessModes"] = ["ReadWriteMany"]
