"""Runs a pod's container as a local process: its own args, env, volumes and probes."""

import base64
import socket
from contextlib import suppress
from pathlib import Path

from control_plane import Kubectl
from processes import BINARY, ROOT, Process, free_ports, run


class LocalPod(Process):
    """Only places change: mounts become folders, and addresses become ports on loopback."""

    def __init__(self, kubectl: Kubectl, pod: dict, folder: Path, services: dict[str, str]) -> None:
        self.name, self.spec = pod["metadata"]["name"], pod["spec"]
        [self.container] = self.spec["containers"]
        self.secrets = {
            secret["metadata"]["name"]: {
                key: base64.b64decode(value).decode() for key, value in secret["data"].items()
            }
            for secret in kubectl.get("secrets")["items"]
        }
        [self.port], [port] = free_ports(1), self.container["ports"]
        self.url = f"127.0.0.1:{self.port}"
        places = services | {f"0.0.0.0:{port['containerPort']}": self.url}
        places |= self.mount(folder / self.name)

        def localize(text: str) -> str:
            for place, local in places.items():
                if text.startswith(place):
                    return local + text.removeprefix(place)
            flag, equals, value = text.partition("=")
            return flag + equals + localize(value) if flag.startswith("--") and equals else text

        self.env = {name: localize(value) for name, value in self.variables().items()}
        arguments = list(map(localize, self.container["args"]))
        assert f"--listen={self.url}" in arguments
        # A misspelt flag stops the process, but a misspelt variable would go unnoticed.
        manual = run(BINARY, arguments[0], "--help").stdout
        for name in self.env:
            assert name.startswith("AWS_") or f"env: {name}" in manual, f"{name} has no effect"
        super().__init__(folder / f"{self.name}.log", BINARY, *arguments, env=self.env)

    def mount(self, root: Path) -> dict[str, str]:
        volumes, places = {each["name"]: each for each in self.spec.get("volumes", [])}, {}
        for mount in self.container.get("volumeMounts", []):
            folder = root / mount["name"]
            folder.mkdir(parents=True, exist_ok=True)
            if secret := volumes[mount["name"]].get("secret"):
                for name, content in self.secrets[secret["secretName"]].items():
                    (folder / name).write_text(content)
            places[mount["mountPath"]] = str(folder)
        return places

    def variables(self) -> dict[str, str]:
        variables = {}
        for source in self.container.get("envFrom", []):
            secret = source["secretRef"]
            assert secret["name"] in self.secrets or secret["optional"]
            variables |= self.secrets.get(secret["name"], {})
        for variable in self.container["env"]:
            match variable.get("valueFrom"):
                case None:
                    value = variable["value"]
                case {"secretKeyRef": {"name": secret, "key": key} as reference}:
                    value = self.secrets[secret].get(key)
                    assert value or reference["optional"]
                case {"fieldRef": {"fieldPath": "metadata.name"}}:
                    value = self.name
                case {"resourceFieldRef": {"resource": "limits.cpu", "divisor": "1"}}:
                    value = self.container["resources"]["limits"]["cpu"]
                case other:
                    raise NotImplementedError(other)
            if value is not None:
                variables[variable["name"]] = value
        return variables

    def passes(self, kind: str) -> bool:
        probe, [port] = self.container[f"{kind}Probe"], self.container["ports"]
        if "tcpSocket" in probe:
            assert probe["tcpSocket"]["port"] == port["name"]
            with suppress(ConnectionError), socket.create_connection(("127.0.0.1", self.port)):
                return True
            return False
        program, *arguments = probe["exec"]["command"]
        assert f'ENTRYPOINT ["{program}"]' in (ROOT / "deploy/Dockerfile").read_text()
        assert f"127.0.0.1:{port['containerPort']}" in run(BINARY, *arguments, "--help").stdout
        env = self.env | {"NEUROND_SERVER": self.url}
        return run(BINARY, *arguments, env=env, check=False).returncode == 0
