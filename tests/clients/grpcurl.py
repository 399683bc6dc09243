"""Calls through the real grpcurl, which learns the API by reflection alone."""

import json
import subprocess
from array import array
from dataclasses import dataclass

from compose import run

NETWORK_CALLS = {"Apply", "Run", "Start", "Stop", "Reset", "Watch", "Session"}


def full_name(call: str) -> str:
    if call == "ListNodes":
        return f"neurond.v1.ClusterService/{call}"
    if call in NETWORK_CALLS or "Network" in call:
        return f"neurond.v1.NetworkService/{call}"
    return call if "/" in call else f"neurond.v1.NeuronService/{call}"


@dataclass
class Grpcurl:
    address: str
    token: str | None
    security: str = "-plaintext"

    def __call__(self, call: str, request: dict) -> dict:
        [reply] = self.stream(call, request)
        return reply

    def stream(self, call: str, *requests: dict) -> list[dict]:
        """All the replies of a call that must succeed."""
        return parse_replies(self.attempt(call, *requests, check=True).stdout)

    def refusal(self, call: str, request: dict) -> str:
        """What grpcurl prints for a call that must fail."""
        done = self.attempt(call, request, check=False)
        assert done.returncode != 0, done.stdout
        return done.stderr

    def attempt(self, call: str, *requests: dict, check: bool) -> subprocess.CompletedProcess[str]:
        return run(self.command(call), check=check, input="\n".join(map(json.dumps, requests)))

    def command(self, call: str) -> list[str]:
        """A command line that reads the requests from its input."""
        header = ["-H", f"authorization: Bearer {self.token}"] if self.token else []
        return ["grpcurl", self.security, *header, "-d", "@", self.address, full_name(call)]

    def services(self) -> list[str]:
        return run(["grpcurl", self.security, self.address, "list"]).stdout.split()

    def node_names(self) -> list[str]:
        return [node["name"] for node in self("ListNodes", {}).get("nodes", [])]


def parse_replies(text: str) -> list[dict]:
    # Only a whole reply begins in the first column.
    return json.loads("[" + text.replace("\n{", ",{") + "]")


def outputs(reply: dict) -> list[tuple[str, list[float]]]:
    """A reply's outputs, to six decimals of the 32-bit values that were sent."""
    return [
        (output["neurons"], [round(value, 6) for value in array("f", output["values"])])
        for output in reply["outputs"]
    ]
