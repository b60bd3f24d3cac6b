"""Sixteen sparse products for about the price of one, as the lanes of vector registers.

LLVM lowers its vectors to whatever the processor has, so this needs no particular instruction set. The loops take
`lanes`, a tuple as long as their vectors, since a tuple's length is part of its type. An array in lanes is
(items, lanes), and `at` counts an array's values from its start.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from lrexp.cached import cached
from lrexp.compiled import Kernel
from lrexp.matrix import Array, Matrix

Rows = tuple[Array, Array, Array]  # values, columns, and where some rows start
_LINE = 64  # bytes
_CACHE, _AHEAD = 1 << 19, np.uint64(64)  # weights of more bytes are fetched so many stored values ahead


class _Vector(types.Type):
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"lanes({dtype} x {count})")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Vector) -> None:
        super().__init__(manager, kind, ir.VectorType(manager.lookup(kind.dtype).get_value_type(), kind.count))


def _address(context: Any, builder: Any, array_type: Any, array: Any, at: Any, count: int) -> Any:
    first = builder.gep(context.make_array(array_type)(context, builder, array).data, [at])
    return builder.bitcast(first, ir.VectorType(context.get_value_type(array_type.dtype), count).as_pointer())


def _shuffled(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(cgutils.int32_t, len(order)), order))


@intrinsic
def _load(_: Any, array: Any, at: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, values[0], values[1], lanes.count), align=4)

    return _Vector(array.dtype, lanes.count)(array, types.uint64, lanes), emit


@intrinsic
def _store(_: Any, array: Any, at: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, array, values[0], values[1], vector.count), align=4)

    return types.void(array, types.uint64, vector), emit


@intrinsic
def _turn(_: Any, array: Any, at: Any, lanes: Any) -> Any:
    """Transposes a square of lanes × lanes values in place."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        address = _address(context, builder, array, values[0], values[1], lanes.count**2)
        order = np.arange(lanes.count**2).reshape(lanes.count, -1).T.ravel().tolist()
        builder.store(_shuffled(builder, builder.load(address, align=4), order), address, align=4)

    return types.void(array, types.uint64, lanes), emit


@intrinsic
def _prefetch(_: Any, array: Any, at: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        address = _address(context, builder, array, values[0], values[1], 1)
        arguments = [builder.bitcast(address, cgutils.voidptr_t), *map(cgutils.int32_t, (0, 2, 1))]  # read, L2, data
        kind = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
        builder.call(cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), arguments)

    return types.void(array, types.uint64), emit


@intrinsic
def _plus_times(_: Any, total: Any, factor: Any, vector: Any) -> Any:
    """total + factor · vector."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        first = builder.insert_element(ir.Constant(values[0].type, ir.Undefined), values[1], ir.IntType(32)(0))
        spread = _shuffled(builder, first, [0] * total.count)
        return builder.fadd(values[0], builder.fmul(spread, values[2], flags=["contract"]), flags=["contract"])

    return total(total, total.dtype, vector), emit


def _to_lanes(A: Array, L: Array, lanes: tuple[int, ...]) -> None:
    """L = Aᵀ, for A (vectors, items). Spare lanes repeat the last vector."""
    count, items = len(lanes), A.shape[1]
    for first in range(0, items - count + 1, count):
        for lane in range(count):
            _store(L, (first + lane) * count, _load(A, min(lane, len(A) - 1) * items + first, lanes))
        _turn(L, first * count, lanes)
    for item in range(items - items % count, items):
        for lane in range(count):
            L[item, lane] = A[min(lane, len(A) - 1), item]


def _from_lanes(L: Array, A: Array, lanes: tuple[int, ...]) -> None:
    """A = Lᵀ, which spoils L."""
    count, items = len(lanes), A.shape[1]
    for first in range(0, items - count + 1, count):
        _turn(L, first * count, lanes)
        for lane in range(len(A)):
            _store(A, lane * items + first, _load(L, (first + lane) * count, lanes))
    for item in range(items - items % count, items):
        for lane in range(len(A)):
            A[lane, item] = L[item, lane]


def _place(columns: Array, at: int, W: Array, lanes: tuple[int, ...]) -> Any:
    """Of a stored value's column in W."""
    if W.nbytes > _CACHE:
        _prefetch(W, np.uint32(columns[min(at + _AHEAD, np.uint64(len(columns) - 1))]) * len(lanes))
    return np.uint32(columns[at]) * len(lanes)


def _scores(X: Rows, W: Array, Z: Array, lanes: tuple[int, ...]) -> None:
    """Z = XW + b, in lanes. W has b last."""
    values, columns, starts = X
    for row in range(len(starts) - 1):
        total = _load(W, W.size - len(lanes), lanes)
        for at in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            total = _plus_times(total, values[at], _load(W, _place(columns, at, W, lanes), lanes))
        _store(Z, row * len(lanes), total)


def _add_gradient(X: Rows, R: Array, G: Array, lanes: tuple[int, ...]) -> None:
    """G += XᵀR, in lanes."""
    values, columns, starts = X
    for row in range(len(starts) - 1):
        residual = _load(R, row * len(lanes), lanes)
        for at in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            place = _place(columns, at, G, lanes)
            _store(G, place, _plus_times(_load(G, place, lanes), values[at], residual))


_TO_LANES, _FROM_LANES = Kernel(_to_lanes), Kernel(_from_lanes)
_SCORES, _ADD_GRADIENT = Kernel(_scores, _place), Kernel(_add_gradient, _place)


class Products:
    """Of blocks of a CSR matrix's rows with so many vectors, which are (vectors, features + 1), bias last."""

    def __init__(self, X: Matrix, vectors: int, dtype: Any, most_rows: int) -> None:
        # Fewer lanes keep more of the weights in the cache.
        count = min(1 << (vectors - 1).bit_length(), _LINE // np.dtype(dtype).itemsize)
        self.X, self.vectors, self.dtype, self._lanes = X, vectors, dtype, (0,) * max(count, 4)
        self._parts = [slice(start, start + len(self._lanes)) for start in range(0, vectors, len(self._lanes))]
        self._weights, self._room = [self._zeros(X.shape[1] + 1) for _ in self._parts], self._zeros(most_rows)

    @cached
    def _sums(self) -> list[Array]:
        return [self._zeros(self.X.shape[1] + 1) for _ in self._parts]

    def use(self, W: Array) -> None:
        for part, weights in zip(self._parts, self._weights):
            _TO_LANES.compiled(np.ascontiguousarray(W[part], self.dtype), weights, self._lanes)

    def scores(self, rows: slice) -> Array:
        """(vectors, rows)."""
        Z = np.empty((self.vectors, rows.stop - rows.start), self.dtype)
        for part, weights in zip(self._parts, self._weights):
            _SCORES.compiled(self._rows(rows), weights, self._room, self._lanes)
            _FROM_LANES.compiled(self._room, Z[part], self._lanes)
        return Z

    def add(self, rows: slice, R: Array) -> None:
        for part, sums in zip(self._parts, self._sums):
            _TO_LANES.compiled(np.ascontiguousarray(R[part]), self._room, self._lanes)
            _ADD_GRADIENT.compiled(self._rows(rows), self._room, sums, self._lanes)

    def take_sums(self) -> Array:
        """RX of all that was added since the last call, with 0 for the bias."""
        total = np.empty((self.vectors, self.X.shape[1] + 1), self.dtype)
        for part, sums in zip(self._parts, self._sums):
            _FROM_LANES.compiled(sums, total[part], self._lanes)
            sums[:] = 0
        return total

    def _rows(self, rows: slice) -> Rows:
        return self.X.data, self.X.indices, self.X.indptr[rows.start : rows.stop + 1]

    def _zeros(self, items: int) -> Array:
        """They start on a cache line. Large ones lie in huge pages, which spare most TLB misses."""
        size = items * len(self._lanes) * np.dtype(self.dtype).itemsize
        boundary = 1 << 21 if size > _CACHE else _LINE
        spare = np.zeros(-(-size // boundary) * boundary + boundary, np.uint8)  # numpy asks for huge pages from 4 MB
        return spare[-spare.ctypes.data % boundary :][:size].view(self.dtype).reshape(items, -1)
