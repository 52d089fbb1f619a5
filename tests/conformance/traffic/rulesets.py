"""Reads kube-proxy's rules as a packet from another machine or a pod would meet them."""

import re
import subprocess
from collections import defaultdict
from typing import NamedTuple

from tests.conformance.traffic import network_namespace

Entrance = tuple[str | None, int]
"""A cluster IP and its port, or None and a node port."""

# Such rules are for the node's own calls, or only mark a packet for masquerading.
_BY_SOURCE = re.compile(r" -s |--src-type|\bsaddr\b")
_JUMP = re.compile(r"(?:-j|goto|jump) ([^\s,]+)")
_DESTINATION = re.compile(r"(?:--to-destination|dnat to|dnat ip to) ([\d.]+):\d+")


class Ruleset(NamedTuple):
    entrances: dict[Entrance, str]
    chains: dict[str, list[str]]

    def addresses(self, entrance: Entrance) -> set[str]:
        """Empty if the call is dropped or rejected."""
        return self._reached(self.entrances[entrance]) if entrance in self.entrances else set()

    def _reached(self, chain: str) -> set[str]:
        found = set()
        for rule in self.chains.get(chain, ()):
            if not _BY_SOURCE.search(rule):
                found.update(_DESTINATION.findall(rule))
                found.update(*map(self._reached, _JUMP.findall(rule)))
        return found


def read(mode: str) -> Ruleset:
    if mode == "nftables":
        return _from_nftables(_output("nft", "list", "ruleset"))
    return _from_iptables(_output("iptables-save", "-t", "nat"))


def clear() -> None:
    network_namespace.require_inside()
    _output("nft", "flush", "ruleset")
    # Where iptables is the legacy program, its rules are not among those of nft.
    _output("iptables", "-t", "nat", "--flush")


def _from_iptables(text: str) -> Ruleset:
    chains = defaultdict(list)
    for chain, rule in re.findall(r"^-A (\S+)( .*)$", text, re.MULTILINE):
        chains[chain].append(rule)
    entrances: dict[Entrance, str] = {}
    for rule in chains["KUBE-SERVICES"] + chains["KUBE-NODEPORTS"]:
        if found := re.search(r"--dport (\d+) -j (KUBE-(?:SVC|SVL|EXT|XLB)-\w+)", rule):
            address = re.search(r" -d ([\d.]+)/32", rule)
            entrances[address and address[1], int(found[1])] = found[2]
    return Ruleset(entrances, chains)


def _from_nftables(text: str) -> Ruleset:
    blocks = re.findall(r"^\tchain (\S+) \{\n(.*?)^\t\}", text, re.MULTILINE | re.DOTALL)
    elements = re.findall(r"(?:([\d.]+) \. )?tcp \. (\d+) : goto ([^\s,]+)", text)
    entrances = {(address or None, int(port)): chain for address, port, chain in elements}
    return Ruleset(entrances, {chain: body.splitlines() for chain, body in blocks})


def _output(*command: str) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout
