"""A numba type for SIMD vectors of eight float64 values. Each element is a lane.

A likelihood recursion is a chain of dependent steps, which leaves most of a core idle. The
optimizer evaluates it at one point and at one perturbed point for each parameter, so these
evaluations run in parallel, one in each lane. In compiled code, a `Lanes` value supports float
arithmetic, and a `Pointer` to such values is indexed like an array.
"""

import ctypes
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, lower_cast, models, register_model
from numba.extending import type_callable as typed_by

from selection.base.arrays import FloatArray

# numba's type hints omit that callers do not pass an intrinsic's first argument.
intrinsic: Any = extending.intrinsic

# These types exist only in compiled code.
type Lanes = Any
type Pointer = Any

LANE_COUNT = 8  # float64 values in one 512-bit vector
_VECTOR = ir.VectorType(ir.DoubleType(), LANE_COUNT)
_INDEX = ir.IntType(32)


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


_LANES = _LanesType()
_POINTER = types.CPointer(_LANES)


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


def allocate_lanes(*shape: int) -> FloatArray:
    """Return an uninitialized array (*shape, LANE_COUNT), aligned for vector loads."""
    size = LANE_COUNT * math.prod(shape)
    buffer = np.empty(size + LANE_COUNT)
    # faster than `buffer.ctypes`
    address = ctypes.addressof(ctypes.c_char.from_buffer(buffer.data))
    padding = -address // buffer.itemsize % LANE_COUNT
    return buffer[padding : padding + size].reshape(*shape, LANE_COUNT)


@lower_cast(types.Float, _LanesType)
def _lower_broadcast(context: Any, builder: Any, source: Any, target: Any, value: Any) -> Any:
    """Emit the code that copies the float `value` into every lane."""
    vector = builder.insert_element(_VECTOR(ir.Undefined), value, _INDEX(0))
    return builder.shuffle_vector(
        vector, vector, ir.VectorType(_INDEX, LANE_COUNT)([0] * LANE_COUNT)
    )


def _register_operators(instruction: str, *operators: Callable[..., Any]) -> None:
    """Implement `operators` on `Lanes` and float operands with the LLVM `instruction`."""

    def infer_type(left: Any, right: Any) -> Any:
        return _LANES if {left, right} in ({_LANES}, {_LANES, types.float64}) else None

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        operands = [context.cast(builder, value, value_type, _LANES) for value, value_type in pairs]
        # No fast-math flags: with them, a fresh kernel rounds differently from its cached copy.
        return getattr(builder, instruction)(*operands)

    for function in operators:
        typed_by(function)(lambda context: infer_type)
        for operand_types in (
            (_LanesType, _LanesType),
            (_LanesType, types.Float),
            (types.Float, _LanesType),
        ):
            lower_builtin(function, *operand_types)(generate_code)


_register_operators("fadd", operator.add, operator.iadd)
_register_operators("fsub", operator.sub, operator.isub)
_register_operators("fmul", operator.mul, operator.imul)
_register_operators("fdiv", operator.truediv, operator.itruediv)


@typed_by(operator.add)
def _infer_offset_type(context: Any) -> Any:
    return lambda left, right: _POINTER if (left, right) == (_POINTER, types.int64) else None


@lower_builtin(operator.add, _POINTER, types.int64)
def _lower_offset(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """Emit the code for `pointer + index`."""
    return builder.gep(values[0], values[1:])


def _build_elementwise_intrinsic(name: str) -> Any:
    """Return a numba intrinsic that applies the LLVM function `name` to each lane."""

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        value_type = ir.FunctionType(_VECTOR, [_VECTOR])
        function = cgutils.get_or_insert_function(
            builder.module, value_type, f"llvm.{name}.v{LANE_COUNT}f64"
        )
        return builder.call(function, values)

    return intrinsic(lambda typing_context, value: (_LANES(_LANES), generate_code))


sqrt, log, exp, absolute = map(_build_elementwise_intrinsic, ("sqrt", "log", "exp", "fabs"))


@intrinsic
def broadcast(typing_context: Any, value: Any) -> Any:
    """Return a vector with the float `value` in every lane."""
    return _LANES(types.float64), lambda context, builder, _, values: _lower_broadcast(
        context, builder, None, None, values[0]
    )


@intrinsic
def get_lane(typing_context: Any, value: Any, index: Any) -> Any:
    """Return the float in lane `index` of `value`."""
    signature = types.float64(_LANES, types.int64)
    return signature, lambda context, builder, _, values: builder.extract_element(*values)


@intrinsic
def replace_first_lane(typing_context: Any, value: Any, first: Any) -> Any:
    """Return `value` with the float `first` in lane 0."""
    signature = _LANES(_LANES, types.float64)
    return signature, lambda context, builder, _, values: builder.insert_element(*values, _INDEX(0))


@intrinsic
def is_below(typing_context: Any, value: Any, bound: Any) -> Any:
    """Return whether every lane of `value` is below the float `bound`; False if one is NaN."""

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bounds = _lower_broadcast(context, builder, None, None, values[1])
        mask = builder.bitcast(builder.fcmp_ordered("<", values[0], bounds), ir.IntType(LANE_COUNT))
        return builder.icmp_signed("==", mask, mask.type(-1))

    return types.boolean(_LANES, types.float64), generate_code


@intrinsic
def get_row(typing_context: Any, array: Any, index: Any) -> Any:
    """Return a pointer to the vectors in `array[index]`, for an array from `allocate_lanes`."""

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        array_struct = context.make_array(array)(context, builder, values[0])
        offset = builder.mul(builder.extract_value(array_struct.strides, 0), values[1])
        return cgutils.pointer_add(builder, array_struct.data, offset, _VECTOR.as_pointer())

    return _POINTER(array, types.int64), generate_code
