"""etcd and kube-apiserver, and on request kube-scheduler and kube-controller-manager."""

import json
import secrets
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from tests.conformance.control_plane.client import Client, Manifest
from tests.conformance.control_plane.process import LOOPBACK, Process, free_ports, wait_for

# Each of these waits for a controller or a kubelet that does not run here.
_DISABLED_ADMISSION = "ServiceAccount,TaintNodesByCondition,StorageObjectInUseProtection"
_UNTHROTTLED_QPS = 5000
# On a crowded machine the oldest API servers have taken more than two minutes.
_START_SECONDS = 360.0
_MEMORY_FOLDER = Path("/dev/shm")


class ControlPlane:
    """A context manager. Everything listens on loopback, and ends when the block does.

    `scheduler` holds fields of a KubeSchedulerConfiguration (`{}` for the defaults), and
    `controllers` names those to run, such as `deployment`. Both can also be started later.
    `feature_gates`, such as `ServiceTopology=true`, go to every Kubernetes program.
    """

    client: Client

    def __init__(
        self,
        binaries: Path,
        *,
        scheduler: Manifest | None = None,
        controllers: Sequence[str] = (),
        feature_gates: Sequence[str] = (),
    ) -> None:
        self.binaries = binaries
        self._scheduler = scheduler
        self._controllers = controllers
        self._gate_flags = [f"--feature-gates={gate}" for gate in feature_gates]
        self._token = secrets.token_hex(16)
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        try:
            self._start()
        except BaseException:
            self._cleanup.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    @property
    def kubeconfig(self) -> Path:
        return self.folder / "kubeconfig.json"

    @property
    def certificate(self) -> Path:
        """Self-signed, for the loopback address. A webhook can serve with it and `key`."""
        return self.folder / "server.crt"

    @property
    def key(self) -> Path:
        return self.folder / "server.key"

    def connect(self) -> Client:
        """One more client, for another thread."""
        client = Client(self._port, self._token, self.certificate)
        self._cleanup.callback(client.close)
        return client

    def start_scheduler(self, configuration: Manifest, flags: Sequence[str] = ()) -> Process:
        """Returns at once. Stop the process before starting another scheduler."""
        path = self.folder / "scheduler.json"
        connection = {"qps": _UNTHROTTLED_QPS, "burst": _UNTHROTTLED_QPS}
        settings = {
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            **configuration,
            "leaderElection": {"leaderElect": False},
            "clientConnection": {"kubeconfig": str(self.kubeconfig), **connection},
        }
        path.write_text(json.dumps(settings))
        return self.run("kube-scheduler", [f"--config={path}", "--secure-port=0", *flags])

    def start_controllers(self, controllers: Sequence[str], flags: Sequence[str] = ()) -> Process:
        common = [
            f"--kubeconfig={self.kubeconfig}",
            f"--controllers={','.join(controllers)}",
            f"--kube-api-qps={_UNTHROTTLED_QPS}",
            f"--kube-api-burst={_UNTHROTTLED_QPS}",
            "--leader-elect=false",
            "--secure-port=0",
        ]
        return self.run("kube-controller-manager", [*common, *flags])

    def run(self, program: str, flags: Sequence[str]) -> Process:
        """Starts one of the binaries. It ends with the control plane at the latest."""
        gates = self._gate_flags if program.startswith("kube-") else []
        process = Process(self.binaries / program, [*flags, *gates], self.folder / f"{program}.log")
        self._cleanup.callback(process.stop)
        return process

    def _start(self) -> None:
        parent = _MEMORY_FOLDER if _MEMORY_FOLDER.is_dir() else None
        scratch = tempfile.TemporaryDirectory(prefix="control-plane-", dir=parent)
        self.folder = Path(self._cleanup.enter_context(scratch))
        self._port, etcd_port, peer_port = free_ports(3)
        self._write_credentials()
        etcd_url = f"http://{LOOPBACK}:{etcd_port}"
        servers = [self._start_etcd(etcd_url, peer_port), self._start_api_server(etcd_url)]
        self.client = self.connect()
        wait_for(
            lambda: self._is_ready(servers),
            "the API server to be ready",
            interval=0.1,
            patience=_START_SECONDS,
        )
        if self._scheduler is not None:
            self.start_scheduler(self._scheduler)
        if self._controllers:
            self.start_controllers(self._controllers)

    def _write_credentials(self) -> None:
        """One throwaway key serves both for TLS and for signing service account tokens."""
        request = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2"]
        subject = ["-subj", "/CN=control-plane", "-addext", f"subjectAltName=IP:{LOOPBACK}"]
        files = ["-keyout", str(self.key), "-out", str(self.certificate)]
        subprocess.run([*request, *subject, *files], check=True, capture_output=True)
        (self.folder / "tokens.csv").write_text(f"{self._token},admin,1,system:masters\n")
        cluster = {
            "server": f"https://{LOOPBACK}:{self._port}",
            "certificate-authority": str(self.certificate),
        }
        kubeconfig = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "judge", "cluster": cluster}],
            "users": [{"name": "admin", "user": {"token": self._token}}],
            "contexts": [{"name": "judge", "context": {"cluster": "judge", "user": "admin"}}],
            "current-context": "judge",
        }
        self.kubeconfig.write_text(json.dumps(kubeconfig))

    def _start_etcd(self, url: str, peer_port: int) -> Process:
        peer_url = f"http://{LOOPBACK}:{peer_port}"
        flags = [
            f"--data-dir={self.folder / 'etcd'}",
            f"--listen-client-urls={url}",
            f"--advertise-client-urls={url}",
            f"--listen-peer-urls={peer_url}",
            f"--initial-advertise-peer-urls={peer_url}",
            f"--initial-cluster=default={peer_url}",
            "--unsafe-no-fsync",
            "--log-level=error",
        ]
        return self.run("etcd", flags)

    def _start_api_server(self, etcd_url: str) -> Process:
        flags = [
            f"--etcd-servers={etcd_url}",
            f"--bind-address={LOOPBACK}",
            f"--advertise-address={LOOPBACK}",
            f"--secure-port={self._port}",
            f"--tls-cert-file={self.certificate}",
            f"--tls-private-key-file={self.key}",
            f"--token-auth-file={self.folder / 'tokens.csv'}",
            f"--service-account-key-file={self.key}",
            f"--service-account-signing-key-file={self.key}",
            "--service-account-issuer=control-plane",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--authorization-mode=RBAC",
            "--endpoint-reconciler-type=none",
            "--allow-privileged=true",
            f"--disable-admission-plugins={_DISABLED_ADMISSION}",
        ]
        return self.run("kube-apiserver", flags)

    def _is_ready(self, servers: Sequence[Process]) -> bool:
        for server in servers:
            server.check_alive()
        try:
            paths = ("/readyz", "/api/v1/namespaces/default")
            return all(self.client.request("GET", path).ok for path in paths)
        except OSError:
            self.client.close()
            return False
