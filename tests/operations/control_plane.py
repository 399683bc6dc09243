"""A real etcd, kube-apiserver and controller manager on loopback. No kubelet runs the pods."""

import json
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from processes import Process, free_ports, run

CONTROLLERS = "deployment,replicaset,statefulset,serviceaccount,disruption"


class Kubectl:
    def __init__(self, folder: Path, namespace: str = "default") -> None:
        self.folder, self.namespace = folder, namespace

    def __call__(self, *arguments, **options):
        flags = [f"--kubeconfig={self.folder / 'kubeconfig'}", f"--namespace={self.namespace}"]
        return run("kubectl", *flags, *arguments, env={"HOME": str(self.folder)}, **options)

    def get(self, *arguments) -> dict:
        return json.loads(self("get", *arguments, "--output=json").stdout)


@contextmanager
def control_plane(folder: Path, certificate: Path, key: Path) -> Iterator[Kubectl]:
    *etcd_ports, port = free_ports(3)
    clients, peers = [f"http://127.0.0.1:{each}" for each in etcd_ports]
    token = secrets.token_hex(16)
    (folder / "tokens").write_text(f"{token},admin,admin,system:masters\n")
    server = {"server": f"https://127.0.0.1:{port}", "certificate-authority": str(certificate)}
    config = {
        "clusters": [{"name": "test", "cluster": server}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    (folder / "kubeconfig").write_text(json.dumps(config))
    kubectl = Kubectl(folder)
    with ExitStack() as stack:

        def start(program: str, **flags) -> Process:
            flags = [f"--{name.replace('_', '-')}={value}" for name, value in flags.items()]
            return stack.enter_context(Process(folder / f"{program}.log", program, *flags))

        start(
            "etcd",
            data_dir="etcd",
            listen_client_urls=clients,
            advertise_client_urls=clients,
            listen_peer_urls=peers,
            initial_advertise_peer_urls=peers,
            initial_cluster=f"default={peers}",
        )
        api = start(
            "kube-apiserver",
            etcd_servers=clients,
            bind_address="127.0.0.1",
            advertise_address="127.0.0.1",
            # It would refuse to publish a loopback address.
            endpoint_reconciler_type="none",
            secure_port=port,
            tls_cert_file=certificate,
            tls_private_key_file=key,
            token_auth_file="tokens",
            authorization_mode="RBAC",
            service_account_issuer="neurond-tests",
            service_account_key_file=key,
            service_account_signing_key_file=key,
            service_cluster_ip_range="10.0.0.0/24",
        )
        api.wait_until(
            "the API is ready", lambda: kubectl("get", "--raw=/readyz", check=False).stdout == "ok"
        )
        start(
            "kube-controller-manager",
            kubeconfig="kubeconfig",
            controllers=CONTROLLERS,
            leader_elect="false",
            secure_port=0,
        )
        yield kubectl
