"""deploy/kubernetes, applied to a real API server, and its pods as local processes."""

import json
import secrets
import shutil
from contextlib import ExitStack

import neurond
import pytest
from control_plane import Kubectl, control_plane
from local_pod import LocalPod
from networks import future, learner
from processes import PATIENCE_S, ROOT, wait_until

MANIFESTS = ROOT / "deploy/kubernetes"
STRICTLY = ["--validate=strict", "--warnings-as-errors"]
TOKEN = secrets.token_hex(16)


@pytest.fixture(scope="module")
def plain(tmp_path_factory, certificate):
    """The manifests as they stand, with the one Secret that they need."""
    with control_plane(tmp_path_factory.mktemp("kubernetes"), *certificate) as kubectl:
        kubectl.namespace = "neurond"
        kubectl("apply", *STRICTLY, "--kustomize", MANIFESTS)
        kubectl("create", "secret", "generic", "neurond", f"--from-literal=token={TOKEN}")
        yield kubectl


@pytest.fixture
def secure(plain, certificate, store, tmp_path):
    """An overlay with TLS, a read-only token and a checkpoint store."""
    shutil.copytree(MANIFESTS, tmp_path / "base")
    overlay = {"namespace": "secure", "resources": ["base"], "components": ["base/tls"]}
    (tmp_path / "kustomization.yaml").write_text(json.dumps(overlay))
    kubectl = Kubectl(plain.folder, "secure")
    kubectl("apply", *STRICTLY, "--kustomize", tmp_path)
    pem, key = [file.read_text() for file in certificate]
    for name, content in {
        "neurond": {"token": TOKEN, "read-token": "reader"},
        "neurond-tls": {"tls.crt": pem, "tls.key": key, "ca.crt": pem},
        "neurond-s3": store.env | {"NEUROND_CHECKPOINT_STORE": store.url},
    }.items():
        literals = [f"--from-literal={key}={value}" for key, value in content.items()]
        kubectl("create", "secret", "generic", name, *literals)
    return kubectl


def pods(kubectl: Kubectl, selector: dict[str, str], count: int) -> list[dict]:
    """The controllers can make them only if the namespace's security level admits them."""
    labels = ",".join(f"{name}={value}" for name, value in selector.items())

    def made():
        found = kubectl.get("pods", f"--selector={labels}")["items"]
        return found if len(found) == count else None

    return wait_until(f"{count} pods have {labels}", made)


def nodes(kubectl: Kubectl, count: int = 3) -> list[dict]:
    deployment = kubectl.get("deployment/neurond-node")
    return pods(kubectl, deployment["spec"]["selector"]["matchLabels"], count)


def test_the_controllers_make_locked_down_pods_and_a_volume_claim(plain):
    for pod in pods(plain, {"app.kubernetes.io/name": "neurond"}, 4):
        [container] = pod["spec"]["containers"]
        assert container["securityContext"]["readOnlyRootFilesystem"]
        assert pod["status"]["qosClass"] == "Guaranteed"
        # A service account's token would be a projected volume.
        assert all("persistentVolumeClaim" in each for each in pod["spec"].get("volumes", []))
    assert plain.get("pvc/data-neurond-coordinator-0")["spec"]["accessModes"] == ["ReadWriteOnce"]
    assert "kind: Secret" not in plain("kustomize", MANIFESTS).stdout


def test_nodes_scale_and_the_budget_and_policies_select_them(plain):
    for count in [5, 3]:
        plain("scale", "deployment/neurond-node", f"--replicas={count}")
        nodes(plain, count)
        wait_until(
            "the budget counts the nodes",
            lambda count=count: plain.get("pdb/neurond-node")["status"]["expectedPods"] == count,
        )
    ingress = plain.get("networkpolicy/neurond-ingress")["spec"]
    egress = plain.get("networkpolicy/neurond-node-egress")["spec"]
    for selection, count in [
        (ingress, 4),
        (ingress["ingress"][0]["from"][0], 3),
        (egress, 3),
        (egress["egress"][0]["to"][0], 1),
    ]:
        assert pods(plain, selection["podSelector"]["matchLabels"], count)


@pytest.mark.parametrize(
    ("right", "wrong", "complaint"),
    [
        ("readinessProbe", "readynessProbe", "unknown field"),
        ("containerPort: 50051", "containerPort: 500510", "must be between 1 and 65535"),
        ("runAsNonRoot: true", "runAsNonRoot: false", 'PodSecurity "restricted'),
    ],
)
def test_a_broken_copy_is_refused(plain, right, wrong, complaint):
    broken = plain("kustomize", MANIFESTS).stdout.replace(right, wrong)
    done = plain("apply", *STRICTLY, "--dry-run=server", "--filename=-", input=broken, check=False)
    assert done.returncode != 0
    assert complaint in done.stderr


def test_the_namespace_refuses_a_pod_that_may_be_root(plain):
    pod = nodes(plain)[0] | {"metadata": {"name": "root"}}
    del pod["spec"]["securityContext"]
    done = plain("create", "--filename=-", input=json.dumps(pod), check=False)
    assert 'forbidden: violates PodSecurity "restricted' in done.stderr


@pytest.mark.parametrize("variant", ["plain", "secure"])
def test_the_pods_form_a_cluster_that_drains_and_restarts(
    request, variant, certificate, store, tmp_path
):
    kubectl = request.getfixturevalue(variant)
    service = kubectl.get("service/neurond")["spec"]
    [pod], [port] = pods(kubectl, service["selector"], 1), service["ports"]
    assert port["targetPort"] == pod["spec"]["containers"][0]["ports"][0]["name"]
    trust = {"tls_ca": certificate[0]} if variant == "secure" else {}
    with ExitStack() as stack:

        def start(pod: dict, services: dict[str, str]) -> LocalPod:
            process = stack.enter_context(LocalPod(kubectl, pod, tmp_path, services))
            process.wait_until("it is ready", lambda: process.passes("readiness"))
            return process

        coordinator = start(pod, {})
        assert coordinator.passes("startup") and coordinator.passes("liveness")
        services = {f"neurond:{port['port']}": coordinator.url}
        workers = {each["metadata"]["name"]: start(each, services) for each in nodes(kubectl)}
        client = stack.enter_context(neurond.Client(coordinator.url, token=TOKEN, **trust))
        assert {node.name: node.threads for node in client.nodes()} == dict.fromkeys(workers, 2)

        network = learner(client, "brain")
        network.checkpoint("kept")
        assert store.objects() == (["brain/kept.neurond"] if variant == "secure" else [])
        expected = future(network.fork("twin"))
        host = workers.pop(network.describe().nodes[0])
        host.terminate()
        assert host.wait(PATIENCE_S) == 0
        assert '"drained"' in host.log.read_text()
        assert future(network) == expected
        [drain] = [each for each in host.args if each.startswith("--drain-timeout=")]
        assert int(drain.partition("=")[2]) + 4 < host.spec["terminationGracePeriodSeconds"]

        coordinator.terminate()
        assert coordinator.wait(PATIENCE_S) == 0
        for worker in workers.values():
            worker.wait_until("it is not ready", lambda it=worker: not it.passes("readiness"))
            assert worker.passes("liveness")
        with neurond.Client(start(pod, {}).url, token=TOKEN, **trust) as successor:
            assert {each.network: each.time_ms for each in successor.networks()}["brain"] == 100
