import json
import os

import pytest

from bayplan.live.client import connect
from bayplan.live.client_errors import CredentialsError, UnauthorizedError
from tests.live.fake_server import FakeServer

V1, V1BETA1 = (f"client.authentication.k8s.io/{each}" for each in ("v1", "v1beta1"))


@pytest.fixture
def server():
    with FakeServer() as server:
        yield server


def plugin(folder, script, version=V1, **fields):
    path = folder / "login"
    path.write_text(f'#!/bin/sh\ncd "$(dirname "$0")"\n{script}\n')
    path.chmod(0o755)
    return {"exec": {"apiVersion": version, "command": "./login", **fields}}


def counting(version=V1, **status):
    """Gives token-1, token-2 and so on."""
    reply = {"apiVersion": version, "kind": "ExecCredential", "status": {"token": "token-%d"}}
    reply["status"] |= status
    return f"echo >> runs; printf '{json.dumps(reply)}' $(wc -l < runs)"


def tokens_of_calls(server, config, count=2):
    with connect(config) as client:
        for _ in range(count):
            client.get("/version")
    return [each.token for each in server.requests]


@pytest.mark.parametrize("version", [V1, V1BETA1])
def test_a_plugin_gets_its_arguments_and_is_run_once(server, tmp_path, version):
    script = f'echo "$1 $PROFILE $KUBERNETES_EXEC_INFO" > told; {counting(version)}'
    fields = {"args": ["get-token"], "env": [{"name": "PROFILE", "value": "prod"}]}
    user = plugin(tmp_path, script, version, provideClusterInfo=True, **fields)

    assert tokens_of_calls(server, server.kubeconfig(tmp_path, user)) == ["token-1"] * 2
    argument, profile, info = (tmp_path / "told").read_text().split()
    assert (argument, profile) == ("get-token", "prod")
    assert json.loads(info) == {
        "kind": "ExecCredential",
        "apiVersion": version,
        "spec": {"interactive": False, "cluster": {"server": server.url}},
    }


@pytest.mark.parametrize(("year", "second"), [(2001, "token-2"), (2999, "token-1")])
def test_a_plugin_is_run_again_once_its_token_has_expired(server, tmp_path, year, second):
    user = plugin(tmp_path, counting(expirationTimestamp=f"{year}-01-01T00:00:00Z"))

    assert tokens_of_calls(server, server.kubeconfig(tmp_path, user)) == ["token-1", second]


def test_a_401_is_tried_once_more_with_a_new_token(server, tmp_path):
    server.accepted = {"token-2"}
    config = server.kubeconfig(tmp_path, plugin(tmp_path, counting()))
    assert tokens_of_calls(server, config) == ["token-1", "token-2", "token-2"]

    with pytest.raises(UnauthorizedError, match=r"exec plugin(?s:.*)expired"):
        tokens_of_calls(server, config)
    assert [each.token for each in server.requests[3:]] == ["token-3", "token-4"]


@pytest.mark.parametrize(
    ("script", "fields", "complaint"),
    [
        ("echo SSO session has expired >&2; exit 255", {}, "status 255: SSO session has expired"),
        ("echo bad k8s-aws-v1.SECRET >&2; exit 1", {}, r"bad \[hidden\]"),
        ("echo SECRET", {}, "did not print an ExecCredential"),
        (f"echo '{json.dumps({'apiVersion': V1})}'", {}, "neither a token nor a certificate"),
        (counting(V1BETA1), {}, "declares it as"),
        (counting(token="SECRET\\nx"), {}, "not print an ExecCredential|no token has"),
        ("", {"apiVersion": "client.authentication.k8s.io/v1alpha1"}, "update-kubeconfig"),
        ("", {"command": "./absent", "installHint": "Install it."}, "No such file.*\nInstall it"),
        ("", {"interactiveMode": "Always"}, "needs a terminal"),
    ],
)
def test_a_plugin_that_fails_is_explained(server, tmp_path, script, fields, complaint):
    config = server.kubeconfig(tmp_path, plugin(tmp_path, script, **fields))

    with pytest.raises(CredentialsError, match=complaint) as caught:
        tokens_of_calls(server, config)

    assert "SECRET" not in str(caught.value)
    assert server.requests == []


def test_a_hanging_plugin_is_ended_with_its_children(server, tmp_path):
    os.mkfifo(tmp_path / "held")
    held = os.open(tmp_path / "held", os.O_RDONLY | os.O_NONBLOCK)
    config = server.kubeconfig(tmp_path, plugin(tmp_path, "sleep 3600 > held & wait"))

    with connect(config, timeout=0.3) as client, pytest.raises(CredentialsError, match=r"0\.3 s"):
        client.get("/version")

    # The pipe ends only when the child, which holds it open, has gone.
    os.set_blocking(held, True)
    with os.fdopen(held) as pipe:
        assert pipe.read() == ""


def test_a_token_file_is_followed_through_its_rotation(server, tmp_path):
    file = tmp_path / "token"
    with connect(server.kubeconfig(tmp_path, {"tokenFile": "token"})) as client:
        with pytest.raises(CredentialsError, match="cannot read the token file"):
            client.get("/version")
        for text in ("first\n", "", "second"):
            file.write_text(text)
            client.get("/version")

    assert [each.token for each in server.requests] == ["first", "first", "second"]


@pytest.mark.parametrize(
    ("user", "header"),
    [
        ({"token": "fixed", "exec": {"command": "./absent"}}, "Bearer fixed"),
        ({"username": "a", "password": "b"}, "Basic YTpi"),
        ({"auth-provider": {"name": "oidc", "config": {"id-token": "id"}}}, "Bearer id"),
        ({}, None),
    ],
)
def test_other_ways_to_log_in(server, tmp_path, user, header):
    tokens_of_calls(server, server.kubeconfig(tmp_path, user), 1)

    assert server.requests[0].headers["Authorization"] == header


def test_a_user_who_impersonates_does_not_act_with_their_own_rights(server, tmp_path):
    user = {"token": "admin", "as": "viewer", "as-groups": ["a", "b"]}
    tokens_of_calls(server, server.kubeconfig(tmp_path, user), 1)

    headers = server.requests[0].headers
    assert headers["Impersonate-User"] == "viewer"
    assert headers.get_all("Impersonate-Group") == ["a", "b"]


def test_credentials_do_not_go_through_a_proxy_in_the_clear(server, tmp_path):
    assert tokens_of_calls(server, server.kubeconfig(tmp_path, proxy_url=server.url), 1) == [""]
