"""The VPC CNI's two published tables, as its source code works them out."""

import csv
import json

import pytest

from tests.cli.command import run

TARGETS = ("warm_eni_target", "warm_prefix_target", "warm_ip_target", "minimum_ip_target")


def node_of(row, prefixes):
    settings = [f"--cni={name.upper()}={row[name]}" for name in TARGETS if row.get(name)]
    result = run(
        "ips",
        f"--instance-type={row['instance_type']}",
        f"--pods={row['pods']}",
        f"--max-pods={row['max_pods']}",
        f"--cni=ENABLE_PREFIX_DELEGATION={str(prefixes).lower()}",
        *settings,
        "--output=json",
    )
    assert result.exit_code == 0, result.output
    (node,) = json.loads(result.stdout)["nodes"]
    return node


@pytest.mark.parametrize(
    ("table", "slots", "count"),
    [("cni-secondary-ip.csv", "src_secondary_ips", 16), ("cni-prefix.csv", "src_prefixes", 20)],
)
def test_every_row(shared, table, slots, count):
    rows = list(csv.DictReader((shared / "data" / table).read_text().splitlines()))
    assert len(rows) == count
    for row in rows:
        node = node_of(row, prefixes=slots == "src_prefixes")
        found = [node[field] for field in ("enis", "slots", "warm", "addresses")]
        columns = ("src_enis", slots, "src_unused_ips", "src_subnet_ips")
        assert found == [int(row[column]) for column in columns], row
