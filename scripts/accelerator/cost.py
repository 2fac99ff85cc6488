"""Counts what a compiled program launches, moves and exchanges, from its HLO text.

A kernel is taken to read each operand and write each result once, and a loop's body counts once.
So slices are overstated, and caches are ignored.
"""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

_NO_KERNEL = ("parameter", "constant", "tuple", "get-tuple-element", "bitcast")
_CONTROL = ("while", "call", "conditional")
_EXCHANGES = ("all-reduce", "all-gather", "all-to-all", "reduce-scatter", "collective-")


class Cost(NamedTuple):
    kernels: int
    bytes_moved: int
    collectives: int


class _Instruction(NamedTuple):
    operation: str
    size: int  # bytes of its results
    operands: list[str]
    calls: list[str]  # the computations that it runs


Computation = dict[str, _Instruction]


def cost_of(text: str) -> Cost:
    """The cost on each device of the program whose `as_text()` this is."""
    computations = _parse(text)
    kernels = list(_kernels(computations["ENTRY"], computations))
    exchanges = sum(operation.startswith(_EXCHANGES) for operation, _ in kernels)
    return Cost(len(kernels), sum(moved for _, moved in kernels), exchanges)


def _kernels(own: Computation, others: dict[str, Computation]) -> Iterator[tuple[str, int]]:
    """Each kernel's operation, and the bytes that it reads and writes."""
    for operation, size, operands, calls in own.values():
        if operation in _CONTROL or operation == "async-start":
            for name in calls:
                yield from _kernels(others[name], others)
        elif operation not in _NO_KERNEL and not operation.endswith("-done"):
            yield operation, size + sum(own[name].size for name in operands)


def _parse(text: str) -> dict[str, Computation]:
    computations: dict[str, Computation] = {}
    current: Computation = {}
    for line in re.sub(r"/\*.*?\*/", "", text).splitlines():
        if line.startswith(("%", "ENTRY ")):
            current = computations[line.split()[0]] = {}
        elif found := re.match(r"\s+(?:ROOT )?(%\S+) = (.*?) ([a-z][\w-]*)\(([^)]*)\)(.*)", line):
            name, shape, operation, operands, options = found.groups()
            options = re.sub(r"condition=\S+", "", options.partition("metadata=")[0])
            names = (re.findall(r"%[\w.-]+", part) for part in (operands, options))
            current[name] = _Instruction(operation, _size(shape), *names)
    return computations


def _size(shape: str) -> int:
    """Bytes of the arrays in a shape. Those of type s8 are a library's scratch space."""
    return sum(
        int(bits or 8) // 8 * math.prod(map(int, re.findall(r"\d+", axes)))
        for kind, bits, axes in re.findall(r"([a-z]+)(\d*)\[(.*?)\]", shape)
        if kind + bits != "s8"
    )
