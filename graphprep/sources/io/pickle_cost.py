"""What a pickle will take in memory, from its opcodes alone. Nothing is decoded."""

import io
import pickle
import pickletools

import numpy as np

from graphprep.runtime.dtypes import Array
from graphprep.runtime.jit import kernel

# An array's byte is held in the file, as UTF-8, as a string and as bytes again, plus some slack.
PER_ARRAY_BYTE = 5
# A place in a list, and in the int64 arrays that the list becomes and is checked with.
_ITEM = 26
# By what an opcode pushes: CPython's object, rounded up as its allocator does.
_OBJECTS = {
    "int": 32, "int_or_bool": 32, "float": 32, "str": 64, "bytes": 48, "bytes_or_str": 64,
    "list": 96, "tuple": 128, "bool": 0, "None": 0,
}  # fmt: skip
_OTHER_OBJECT = 256
# These make nothing new: small integers are shared, and the rest push what exists.
_SHARED = ("BININT1", "GET", "BINGET", "LONG_BINGET", "DUP")
# The memo doubles as it grows.
_MEMO = {"PUT": 16, "BINPUT": 16, "LONG_BINPUT": 16, "MEMOIZE": 16}
_BLOCK = 2**20
_STOP, _NEWLINE = pickle.STOP[0], ord("\n")


def _opcode_table() -> Array:
    """For each opcode: bytes of its argument, of a length before that, its lines, and its cost."""
    table = np.zeros((256, 4), np.int64)
    lengths = {
        pickletools.TAKEN_FROM_ARGUMENT1: 1,
        pickletools.TAKEN_FROM_ARGUMENT4: 4,
        pickletools.TAKEN_FROM_ARGUMENT4U: 4,
        pickletools.TAKEN_FROM_ARGUMENT8U: 8,
    }
    for opcode in pickletools.opcodes:
        size, name = opcode.arg.n if opcode.arg else 0, opcode.name
        lines = 1 if size == pickletools.UP_TO_NEWLINE else 0
        if name in ("GLOBAL", "INST"):
            lines += 1
        if name in _SHARED:
            cost = _ITEM
        elif name in _MEMO or not opcode.stack_after or name.startswith(("APPEND", "MARK")):
            cost = _MEMO.get(name, 0)
        else:
            cost = _ITEM + _OBJECTS.get(opcode.stack_after[-1].name, _OTHER_OBJECT)
        table[ord(opcode.code)] = max(size, 0), lengths.get(size, 0), lines, cost
    return table


def decoding_bytes(stream: io.RawIOBase, size: int, pickles: int) -> int:
    """The memory to decode `size` bytes that start with `pickles` pickles and end in arrays."""
    table, cost, position, rest = _opcode_table(), 0, 0, b""
    # The bytes of opcodes and their fixed arguments, which are held only once, in the file.
    structure = 0
    while pickles and len(rest) < _BLOCK and (block := stream.read(_BLOCK)):
        block = rest + block
        position, pickles, objects, fixed = _walk(
            np.frombuffer(block, np.uint8), position, pickles, table
        )
        cost, structure = cost + objects, structure + fixed
        rest, position = block[position:], max(position - len(block), 0)
    return cost + structure + PER_ARRAY_BYTE * (size - structure)


@kernel
def _walk(data: Array, position: int, pickles: int, table: Array) -> tuple[int, int, int, int]:
    """(next opcode, pickles left, cost, fixed bytes). One step for each opcode, in O(1) space."""
    cost = fixed = 0
    while pickles and position < len(data):
        size, length_bytes, lines, price = table[data[position]]
        end = position + 1 + length_bytes
        while lines and end < len(data):
            lines -= data[end] == _NEWLINE
            end += 1
        if lines or end > len(data):
            break
        fixed += end - position + size
        # Six bytes of a length are plenty, and cannot overflow.
        for byte in range(min(length_bytes, 6)):
            size += np.int64(data[position + 1 + byte]) << 8 * byte
        pickles -= data[position] == _STOP
        position, cost = end + size, cost + price
    return position, pickles, cost, fixed
