"""Builds requests from plain values, arrays and selections."""

from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np
from google.protobuf.message import Message
from numpy.typing import ArrayLike

from neurond._wire import put_array
from neurond.selection import Selection, selectors
from neurond.v1.network_pb2 import Command
from neurond.v1.neuron_pb2 import Distribution

M = TypeVar("M", bound=Message)
Fields = Mapping[str, Any]
CommandLike = Command | Fields
# One number for all, one for each, or a distribution to draw from.
Values = ArrayLike | Distribution


def build(kind: type[M], fields: Fields | M) -> M:
    """Makes a message. A field that is None stays unset."""
    message = kind()
    _fill(message, fields)
    return message


def _fill(message: Any, fields: Any, in_command: bool = False) -> None:
    if not isinstance(fields, Mapping):
        message.MergeFrom(fields)
        return
    known = message.DESCRIPTOR.fields_by_name
    is_command = isinstance(message, Command)
    for key, value in fields.items():
        name = "pass_values" if key == "pass" else key  # as a network file spells it
        if name not in known:
            kind = message.DESCRIPTOR.name
            raise ValueError(f"{kind} has no field `{key}`; give one of {', '.join(known.keys())}")
        field = known[name]
        # YAML gives None for a key that needs no value, such as `reset:` or `one_to_one:`.
        is_flag = in_command and field.message_type and not field.message_type.fields
        if value is None and (is_command or is_flag):
            value = {}
        if value is not None:
            rival = field.containing_oneof and message.WhichOneof(field.containing_oneof.name)
            if rival and rival != name:
                raise ValueError(f"`{rival}` and `{key}` exclude each other; give one of them")
            try:
                _set(message, field, value, is_command)
            except (TypeError, ValueError) as error:
                refusal = TypeError if isinstance(error, TypeError) else ValueError
                raise refusal(f"{key}: {error}") from None


def _set(message: Any, field: Any, value: Any, in_command: bool) -> None:
    current = getattr(message, field.name)
    is_list = hasattr(current, "extend")
    if field.message_type is None:
        if not is_list:
            setattr(message, field.name, str(value) if isinstance(value, Selection) else value)
        elif field.type == field.TYPE_STRING:
            current.extend(selectors(value))
        else:
            put_array(message, field.name, value)
    elif is_list:
        for item in value:
            _fill(current.add(), item)
    elif not field.message_type.GetOptions().map_entry:
        current.SetInParent()
        _fill(current, value, in_command)
    elif field.message_type.fields_by_name["value"].message_type is None:
        current.update(value)
    else:
        for key, item in value.items():
            _fill(current[key], item)


def is_listed(values: Any) -> bool:
    return not isinstance(values, Distribution) and np.ndim(values) > 0


def one_or_each(name: str, values: Any) -> Fields:
    """The `name` or the `name_from` of a request, whichever suits the values."""
    if values is None:
        return {}
    varying = _distribution(values)
    return {name: float(values)} if varying is None else {f"{name}_from": varying}


def parameter_fields(params: Mapping[str, Any] | None) -> Fields:
    shared, varied = {}, {}
    for name, values in (params or {}).items():
        if (varying := _distribution(values)) is None:
            shared[name] = float(values)
        else:
            varied[name] = varying
    return {"params": shared, "vary": varied}


def _distribution(values: Any) -> Distribution | Fields | None:
    if isinstance(values, Distribution):
        return values
    return {"list": {"values": values}} if is_listed(values) else None


def spike_time_fields(spike_times: Mapping[int, ArrayLike] | None) -> Fields:
    trains = (spike_times or {}).items()
    return {"spike_times": [{"index": index, "times_ms": times} for index, times in trains]}


def enum_value(enum: Any, name: str | None) -> int | None:
    """The value that `name` stands for, such as PLACEMENT_SPREAD for "spread"."""
    if name is None:
        return None
    values = {key.partition("_")[2].lower(): value for key, value in enum.items() if value}
    if name not in values:
        kind = enum.DESCRIPTOR.name.lower()
        raise ValueError(f"there is no {kind} `{name}`; give one of {', '.join(values)}")
    return int(values[name])
