"""No test can reach real AWS, an instance metadata address or a real cluster. None here dials."""

import json
import os
import subprocess
import sys
from pathlib import Path
from urllib.request import proxy_bypass_environment

import boto3
import pytest

from tests.isolation import CLOSED_PORT, isolate


@pytest.mark.parametrize("service", ["ec2", "eks", "autoscaling", "sts"])
def test_an_aws_client_points_at_loopback_with_dummy_credentials(service):
    session = boto3.Session()
    assert session.client(service).meta.endpoint_url == CLOSED_PORT
    assert session.get_credentials().access_key == "testing"


def test_a_subprocess_inherits_the_isolation():
    script = "import json, os; print(json.dumps(dict(os.environ)))"
    seen = json.loads(subprocess.check_output([sys.executable, "-c", script]))
    assert seen["AWS_EC2_METADATA_DISABLED"] == "true"
    assert seen["AWS_ENDPOINT_URL"] == seen["AWS_EC2_METADATA_SERVICE_ENDPOINT"] == CLOSED_PORT
    assert "KUBERNETES_SERVICE_HOST" not in seen
    for name in ("KUBECONFIG", "AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
        assert not Path(seen[name]).exists()


def test_a_developers_own_settings_are_dropped():
    own = {
        "AWS_PROFILE": "production",
        "AWS_SESSION_TOKEN": "real",
        "AWS_ENDPOINT_URL_EC2": "https://ec2.example",
        "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS": "true",
        "AWS_CONTAINER_CREDENTIALS_FULL_URI": "http://agent.example",
        "KUBERNETES_SERVICE_HOST": "cluster.example",
    }
    environment = {**own, "KUBECONFIG": "production.yaml", "NO_PROXY": "corp.example"}
    isolate(environment)
    assert not own.keys() & environment.keys()
    assert environment["KUBECONFIG"] == os.environ["KUBECONFIG"]
    for host in ("corp.example", "127.0.0.1:6443", "localhost"):
        assert proxy_bypass_environment(host, {"no": environment["no_proxy"]})
