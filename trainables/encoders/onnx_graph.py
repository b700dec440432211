"""Putting an ONNX graph together in memory.

It takes a handful of the messages in onnx.proto, so they are written here and a model loads without the `onnx` package.
The numbers are those of that file's fields.
"""

import struct
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

CONTRIB = "com.microsoft"
"""The domain of ONNX Runtime's own operators."""
TYPES = {"float32": 1, "uint8": 2, "int8": 3, "int32": 6, "int64": 7, "bool": 9, "float16": 10}
_IR_VERSION, _OPSETS = 9, {"": 17, CONTRIB: 1}

Attribute = int | float | str | list[int]
Message = list[bytes]
"""A protobuf message, in pieces so that weights are not copied when it is put inside another."""


class Graph:
    """An ONNX graph with `inputs` of these types. A node takes arrays and tensors' names, and gives a name."""

    def __init__(self, inputs: Mapping[str, str]) -> None:
        self._graph = _message((2, "encoder"), *((11, _tensor_type(name, kind)) for name, kind in inputs.items()))

    def node(self, kind: str, *operands: Any, domain: str = "", **attributes: Attribute) -> str:
        names = [operand if isinstance(operand, str) else self._constant(np.asarray(operand)) for operand in operands]
        output, settings = f"node{len(self._graph)}", [(5, _attribute(*each)) for each in attributes.items()]
        node = _message(*((1, name) for name in names), (2, output), (4, kind), *settings, (7, domain))
        self._graph += _message((1, node))
        return output

    def model(self, outputs: Sequence[str]) -> bytes:
        graph = self._graph + _message(*((12, _tensor_type(name, "float32")) for name in outputs))
        opsets = [(8, _message((1, domain), (2, version))) for domain, version in _OPSETS.items()]
        return b"".join(_message((1, _IR_VERSION), (7, graph), *opsets))

    def _constant(self, array: np.ndarray) -> str:
        name, sizes = f"constant{len(self._graph)}", [(1, size) for size in array.shape]
        self._graph += _message((5, _message(*sizes, (2, TYPES[array.dtype.name]), (8, name), (9, [array.tobytes()]))))
        return name


def _tensor_type(name: str, kind: str) -> Message:
    return _message((1, name), (2, _message((1, _message((1, TYPES[kind]))))))


def _attribute(name: str, value: Attribute) -> Message:
    if isinstance(value, list):
        return _message((1, name), *((8, each) for each in value), (20, 7))
    if isinstance(value, str):
        return _message((1, name), (4, value), (20, 3))
    if isinstance(value, float):
        return _message((1, name), (2, value), (20, 1))
    return _message((1, name), (3, value), (20, 2))


def _message(*fields: tuple[int, int | float | str | Message]) -> Message:
    pieces = []
    for number, value in fields:
        if isinstance(value, int):
            pieces.append(_varint(number << 3) + _varint(value))
        elif isinstance(value, float):
            pieces.append(_varint(number << 3 | 5) + struct.pack("<f", value))
        else:
            inner = [value.encode()] if isinstance(value, str) else value
            pieces += [_varint(number << 3 | 2) + _varint(sum(map(len, inner))), *inner]
    return pieces


def _varint(number: int) -> bytes:
    """Encode a number that is not negative: seven bits a byte, the lowest first."""
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)
