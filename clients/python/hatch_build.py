"""Generates `neurond.v1` for a wheel or an editable install, and puts the protos in an sdist."""

import shutil
from pathlib import Path
from typing import Any

from grpc_tools import protoc
from hatchling.builders.hooks.plugin.interface import BuildHookInterface


def find_protos(project: Path) -> Path:
    """An sdist has its own copy, and a checkout has them at its root."""
    for folder in (project / "proto", project.parent.parent / "proto"):
        if (folder / "neurond/v1").is_dir():
            return folder
    raise RuntimeError("proto/neurond/v1 is missing; build from a whole checkout or an sdist")


def generate_stubs(protos: Path, source: Path) -> None:
    stubs = source / "neurond/v1"
    shutil.rmtree(stubs, ignore_errors=True)
    outputs = [f"--{kind}_out={source}" for kind in ("python", "pyi", "grpc_python")]
    files = sorted(str(path) for path in (protos / "neurond/v1").glob("*.proto"))
    if protoc.main(["protoc", f"-I{protos}", *outputs, *files]):
        raise RuntimeError(f"protoc refused the files in {protos}; its message is above")
    # gRPC's generator writes no annotations, which the project's mypy settings would refuse.
    for service in stubs.glob("*_grpc.py"):
        service.write_text(f"# mypy: ignore-errors\n{service.read_text()}")
    (stubs / "__init__.py").write_text('"""The generated messages and stubs."""\n')


class StubsHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        project = Path(self.root)
        protos = find_protos(project)
        if self.target_name == "sdist":
            build_data["force_include"][str(protos / "neurond/v1")] = "proto/neurond/v1"
        else:
            generate_stubs(protos, project / "src")
