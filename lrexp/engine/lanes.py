"""Sixteen sparse products for about the price of one, as the lanes of vector registers.

LLVM lowers its vectors to whatever the processor has, so this needs no particular instruction set. The loops take
`lanes`, a tuple as long as their vectors, since a tuple's length is part of its type.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from lrexp.compiled import Kernel
from lrexp.matrix import Array

LANES = 16
_CACHE, _AHEAD = 1 << 20, np.uint64(48)  # weights of more bytes are fetched so many stored values ahead


class _Vector(types.Type):
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"lanes({dtype} x {count})")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Vector) -> None:
        super().__init__(manager, kind, ir.VectorType(manager.lookup(kind.dtype).get_value_type(), kind.count))


def _address(context: Any, builder: Any, vector: _Vector, array_type: Any, array: Any, row: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.gep(builder.bitcast(data, context.get_value_type(vector).as_pointer()), [row])


@intrinsic
def _load(_: Any, array: Any, row: Any, lanes: Any) -> Any:
    vector = _Vector(array.dtype, lanes.count)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, vector, array, *values[:2]), align=4)

    return vector(array, types.uint64, lanes), emit


@intrinsic
def _store(_: Any, array: Any, row: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, vector, array, *values[:2]), align=4)

    return types.void(array, types.uint64, vector), emit


@intrinsic
def _prefetch(_: Any, array: Any, row: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        address = _address(context, builder, _Vector(array.dtype, lanes.count), array, *values[:2])
        arguments = [builder.bitcast(address, cgutils.voidptr_t), *map(cgutils.int32_t, (0, 2, 1))]  # read, L2, data
        kind = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
        builder.call(cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), arguments)

    return types.void(array, types.uint64, lanes), emit


@intrinsic
def _plus_times(_: Any, total: Any, factor: Any, vector: Any) -> Any:
    """total + factor · vector."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        first = builder.insert_element(ir.Constant(values[0].type, ir.Undefined), values[1], ir.IntType(32)(0))
        spread = builder.shuffle_vector(
            first, first, ir.Constant(ir.VectorType(ir.IntType(32), total.count), [0] * total.count)
        )
        return builder.fadd(values[0], builder.fmul(spread, values[2], flags=["contract"]), flags=["contract"])

    return total(total, total.dtype, vector), emit


def _scores(X: tuple[Array, Array, Array], W: Array, Z: Array, scratch: Array, lanes: tuple[int, ...]) -> None:
    """Z = (XW + b)ᵀ for the rows that `starts` names. W is (features + 1, lanes), with b last."""
    values, columns, starts = X
    for first in range(0, len(starts) - 1, len(scratch)):
        count = min(len(scratch), len(starts) - 1 - first)
        for row in range(count):
            total = _load(W, len(W) - 1, lanes)
            for at in range(np.uint64(starts[first + row]), np.uint64(starts[first + row + 1])):
                if W.nbytes > _CACHE:
                    _prefetch(W, np.uint32(columns[min(at + _AHEAD, np.uint64(len(columns) - 1))]), lanes)
                total = _plus_times(total, values[at], _load(W, np.uint32(columns[at]), lanes))
            _store(scratch, row, total)
        for lane in range(len(Z)):
            for row in range(count):
                Z[lane, np.uint64(first + row)] = scratch[row, lane]


def _add_gradient(X: tuple[Array, Array, Array], R: Array, G: Array, scratch: Array, lanes: tuple[int, ...]) -> None:
    """G += XᵀRᵀ."""
    values, columns, starts = X
    for first in range(0, len(starts) - 1, len(scratch)):
        count = min(len(scratch), len(starts) - 1 - first)
        for lane in range(len(R)):
            for row in range(count):
                scratch[row, lane] = R[lane, np.uint64(first + row)]
        for row in range(count):
            residual = _load(scratch, row, lanes)
            for at in range(np.uint64(starts[first + row]), np.uint64(starts[first + row + 1])):
                if G.nbytes > _CACHE:
                    _prefetch(G, np.uint32(columns[min(at + _AHEAD, np.uint64(len(columns) - 1))]), lanes)
                column = np.uint32(columns[at])
                _store(G, column, _plus_times(_load(G, column, lanes), values[at], residual))


SCORES, ADD_GRADIENT = Kernel(_scores), Kernel(_add_gradient)


def aligned(rows: int, lanes: int, dtype: Any) -> Array:
    """Zeros (rows, lanes) that start on a cache line. Large ones lie in huge pages, which spare most TLB misses."""
    size = rows * lanes * np.dtype(dtype).itemsize
    boundary = 1 << 21 if size > 1 << 18 else 64
    spare = np.zeros(-(-size // boundary) * boundary + boundary, np.uint8)  # numpy asks for huge pages from 4 MB
    return spare[-spare.ctypes.data % boundary :][:size].view(dtype).reshape(rows, lanes)
