"""Moves arrays in and out of packed fields as wire bytes, so no element becomes a Python object."""

from typing import Any

import numpy as np
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message
from numpy.typing import ArrayLike, NDArray

_FLOATS = {FieldDescriptor.TYPE_FLOAT: "<f4", FieldDescriptor.TYPE_DOUBLE: "<f8"}
_VARINT, _FIXED_64, _DELIMITED, _FIXED_32 = 0, 1, 2, 5
_UINT32_BYTES = 5


def put_array(message: Message, name: str, values: ArrayLike) -> None:
    """Appends `values`, row after row, to a repeated float, double or uint32 field."""
    field = message.DESCRIPTOR.fields_by_name[name]
    if field.type in _FLOATS:
        payload = np.asarray(values, _FLOATS[field.type]).tobytes()
    else:
        payload = _pack_indices(name, np.ravel(values))
    tag = _varint(field.number << 3 | _DELIMITED)
    message.MergeFromString(tag + _varint(len(payload)) + payload)


def get_array(message: Message, name: str) -> NDArray[Any]:
    """A repeated float, double or uint32 field, as an array that the caller owns."""
    field = message.DESCRIPTOR.fields_by_name[name]
    payload = _payload(message.SerializeToString(), field.number)
    if field.type in _FLOATS:
        return np.frombuffer(payload, _FLOATS[field.type]).copy()
    return _unpack_indices(np.frombuffer(payload, np.uint8))


def _pack_indices(name: str, indices: NDArray[Any]) -> bytes:
    if indices.size == 0:
        return b""
    if indices.dtype.kind not in "iu":
        raise TypeError(f"{name} holds {indices.dtype}; give integers")
    if indices.min() < 0 or indices.max() >= 2**32:
        raise ValueError(f"{name} is out of range; give integers from 0 to {2**32 - 1}")
    # Varints may be padded to one width. The message writes them anew, at their shortest.
    indices = indices.astype(np.uint32)
    digits = np.empty((len(indices), _UINT32_BYTES), np.uint8)
    for place in range(_UINT32_BYTES):
        digits[:, place] = (indices >> 7 * place) & 0x7F
    digits[:, :-1] |= 0x80
    return digits.tobytes()


def _unpack_indices(digits: NDArray[np.uint8]) -> NDArray[np.int64]:
    ends = np.flatnonzero(digits < 0x80)
    widths = np.diff(ends, prepend=-1)
    indices = digits[ends].astype(np.int64)
    for back in range(1, widths.max(initial=0)):
        longer = widths > back
        indices[longer] = indices[longer] << 7 | digits[ends[longer] - back] & 0x7F
    return indices


def _payload(data: bytes, number: int) -> memoryview:
    """The bytes of a packed field, which a message writes in one piece."""
    at = 0
    while at < len(data):
        tag, at = _read_varint(data, at)
        if tag & 7 == _VARINT:
            _, at = _read_varint(data, at)
        elif tag & 7 == _DELIMITED:
            length, at = _read_varint(data, at)
            if tag >> 3 == number:
                return memoryview(data)[at : at + length]
            at += length
        else:
            at += {_FIXED_64: 8, _FIXED_32: 4}[tag & 7]
    return memoryview(b"")


def _varint(value: int) -> bytes:
    digits = bytearray()
    while value >= 0x80:
        digits.append(value & 0x7F | 0x80)
        value >>= 7
    digits.append(value)
    return bytes(digits)


def _read_varint(data: bytes, at: int) -> tuple[int, int]:
    value = shift = 0
    while data[at] >= 0x80:
        value |= (data[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
    return value | data[at] << shift, at + 1
