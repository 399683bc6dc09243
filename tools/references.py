"""Writes docs/api.md from the comments in proto/, and docs/model-reference.md from ListModels.

Needs grpcio-tools, the Python client, and the server as NEUROND_BINARY or on the PATH.
"""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import neurond
from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorSet

ROOT = Path(__file__).resolve().parents[1]
PACKAGE = ".neurond.v1."

API_PREFACE = """\
# API reference

The gRPC package `neurond.v1`. `python tools/references.py` writes this page from the comments in
[`proto/`](../proto/neurond/v1). [Semantics](semantics.md) says what the calls do to a network, and
[Limits](limits.md) how large they may be.

- Every process serves the API with reflection, so `grpcurl -plaintext HOST:PORT describe` works.
- A server with a [token](operations.md#tokens) wants `authorization: Bearer TOKEN`.
- In JSON, `time_ms` may also be `timeMs`. Replies use that form, quote 64-bit integers, and leave out
  fields that are 0 or empty.
- `T[]` is a repeated field and `T?` an optional one.
- The usual `network` names the network, and is `default` if empty. The usual `request_id` makes a
  retry safe."""

MODELS_PREFACE = """\
# Model reference

Every model's variables, as `ListModels` gives them. `python tools/references.py` writes this page.
[Neuron models](models.md) has the equations and the timing.

Spawn and Update set a variable through `params` or `vary`, and Read and probes read it. The model
itself changes those marked *state*."""

# Fields that most requests have. They are listed only where their comment says more than this.
USUAL_FIELDS = {"network": "The network.", "request_id": "Makes a retry safe."}

# A definition's place in its file, by the field numbers of descriptor.proto.
Place = tuple[int, ...]
Comments = dict[Place, str]
FILE_MESSAGE, FILE_ENUM, FILE_SERVICE = 4, 5, 6
MEMBER, NESTED_MESSAGE, MESSAGE_ONEOF = 2, 3, 8


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    escaped = ([cell.replace("|", r"\|") for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in escaped)


def code(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def proto_files() -> Sequence[Any]:
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder) / "descriptors"
        protoc = [sys.executable, "-m", "grpc_tools.protoc", f"-I{ROOT}/proto", f"-o{output}"]
        sources = sorted(ROOT.glob("proto/neurond/v1/*.proto"))
        subprocess.run([*protoc, "--include_source_info", *map(str, sources)], check=True)
        files = FileDescriptorSet.FromString(output.read_bytes()).file
    # The five basic calls come first.
    return sorted(files, key=lambda file: (not file.name.endswith("neuron.proto"), file.name))


def link(type_name: str, streamed: bool = False) -> str:
    name = type_name.removeprefix(PACKAGE)
    return f"{'stream of ' * streamed}[{name}](#{name.lower().replace('.', '')})"


def service_section(service: Any, place: Place, comments: Comments) -> Iterator[str]:
    yield f"## {service.name}\n\n{comments[place]}"
    rows = [
        (
            f"`{call.name}`",
            link(call.input_type, call.client_streaming),
            link(call.output_type, call.server_streaming),
            comments[*place, MEMBER, at],
        )
        for at, call in enumerate(service.method)
    ]
    yield table(["call", "takes", "gives", "meaning"], rows)


def field_type(field: Any, message: Any) -> str:
    for entry in message.nested_type:
        if entry.options.map_entry and field.type_name.endswith(f".{entry.name}"):
            return "map of {} to {}".format(*(field_type(part, entry) for part in entry.field))
    scalar = FieldDescriptorProto.Type.Name(field.type).removeprefix("TYPE_").lower()
    name = link(field.type_name) if field.type_name else scalar
    if field.label == FieldDescriptorProto.LABEL_REPEATED:
        return name + r"\[]"
    return f"{name}?" if field.proto3_optional else name


def field_name(field: Any) -> str:
    if field.json_name.lower() == field.name.replace("_", ""):
        return f"`{field.name}`"
    return f"`{field.name}`, in JSON `{field.json_name}`"


def message_section(message: Any, name: str, place: Place, comments: Comments) -> Iterator[str]:
    usual, items, choice = [], [], None
    for at, field in enumerate(message.field):
        comment = comments[*place, MEMBER, at]
        item = f"- {field_name(field)} ({field_type(field, message)}): {comment}"
        if USUAL_FIELDS.get(field.name) == comment:
            usual.append(f"`{field.name}`")
        elif field.HasField("oneof_index") and not field.proto3_optional:
            if choice != field.oneof_index:
                choice = field.oneof_index
                items.append(f"- {comments[*place, MESSAGE_ONEOF, choice]} At most one of:")
            items.append(f"  {item}")
        else:
            items.append(item)
    has_usual = f" It has the usual {' and '.join(usual)}." if usual else ""
    yield f"### {name}\n\n{comments[place]}{has_usual}"
    if items:
        yield "\n".join(items)
    for at, nested in enumerate(message.nested_type):
        if not nested.options.map_entry:
            inner = (*place, NESTED_MESSAGE, at)
            yield from message_section(nested, f"{name}.{nested.name}", inner, comments)


def enum_section(enum: Any, place: Place, comments: Comments) -> Iterator[str]:
    yield f"### {enum.name}\n\n{comments[place]}"
    values = enumerate(enum.value)
    yield "\n".join(f"- `{value.name}`: {comments[*place, MEMBER, at]}" for at, value in values)


def api_page() -> Iterator[str]:
    yield API_PREFACE
    types: list[str] = []
    for file in proto_files():
        comments = {
            tuple(location.path): " ".join(location.leading_comments.split())
            for location in file.source_code_info.location
            if location.leading_comments
        }
        for at, service in enumerate(file.service):
            yield from service_section(service, (FILE_SERVICE, at), comments)
        types.append(f"## Types of {Path(file.name).name}")
        for at, message in enumerate(file.message_type):
            types += message_section(message, message.name, (FILE_MESSAGE, at), comments)
        for at, enum in enumerate(file.enum_type):
            types += enum_section(enum, (FILE_ENUM, at), comments)
    yield from types


def number(value: float) -> str:
    return f"{value:g}".replace("e+0", "e").replace("e+", "e").replace("e-0", "e-")


def variable_row(variable: Any) -> tuple[str, ...]:
    low = number(variable.min) if variable.HasField("min") else "-inf"
    high = number(variable.max) if variable.HasField("max") else "inf"
    return (
        f"`{variable.name}`{', *state*' * variable.state}",
        variable.unit,
        number(variable.default_value),
        f"±{high}" if low == f"-{high}" else f"{'above ' * variable.min_exclusive}{low} to {high}",
        variable.description,
    )


VARIABLE_HEADER = ["variable", "unit", "default", "range", "meaning"]


def level_section(models: Sequence[Any]) -> Iterator[str]:
    yield "## Level models\n\n`x` is the neuron's [input](models.md#level-models)."
    # Unescaped, the stars of a formula would be read as emphasis.
    outputs = [(f"`{model.name}`", model.description.replace("*", "×")) for model in models]
    yield table(["model", "output"], outputs)
    owners: dict[tuple[str, ...], list[str]] = {}
    for model in models:
        for variable in model.parameters:
            owners.setdefault(variable_row(variable), []).append(model.name)
    rows = []
    for row, names in owners.items():
        others = [model.name for model in models if model.name not in names]
        rows.append((f"all but {code(others)}" if 0 < len(others) < 4 else code(names), *row))
    yield table(["models", *VARIABLE_HEADER], rows)


def spiking_section(models: Sequence[Any]) -> Iterator[str]:
    rows = {model.name: [variable_row(each) for each in model.parameters] for model in models}
    shared = [row for row in rows[models[0].name] if all(row in own for own in rows.values())]
    yield "## Spiking models\n\nEach also has:"
    yield table(VARIABLE_HEADER, shared)
    for model in models:
        weights = f" Weights are in {model.weight_unit}." if model.weight_unit else ""
        yield f"### `{model.name}`\n\n{model.description.replace('*', '×')}.{weights}"
        yield table(VARIABLE_HEADER, [row for row in rows[model.name] if row not in shared])


def models_page() -> Iterator[str]:
    with neurond.local_server(threads=1) as client:
        models = [model for _, model in sorted(client.models().items())]
    yield MODELS_PREFACE
    yield from level_section([model for model in models if not model.spiking])
    yield from spiking_section([model for model in models if model.spiking])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=ROOT / "docs", help="default: docs")
    folder = parser.parse_args().folder
    for name, blocks in {"api.md": api_page(), "model-reference.md": models_page()}.items():
        (folder / name).write_text("\n\n".join(blocks) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
