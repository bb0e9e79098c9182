"""A numba type for SIMD vectors of 16 elements, used to evaluate 16 split thresholds at once.

Most nodes have too few rows for LLVM to vectorize their loops. These portable LLVM vectors are lowered to the
instruction set of the host. Scalar operands are broadcast.
"""

import operator
from collections.abc import Callable, Iterable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core.cgutils import get_or_insert_function
from numba.extending import lower_builtin, models, register_model, type_callable

VECTOR_WIDTH = 16

# The annotation of a SimdVector value in compiled code.
Vector = Any

# Callers omit the `typing_context` parameter, which numba's annotation of `intrinsic` does not express.
intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = extending.intrinsic

_INT32 = ir.IntType(32)


class SimdVector(types.Type):
    def __init__(self, dtype: types.Type) -> None:
        self.dtype = dtype
        super().__init__(name=f"SimdVector({dtype})")


@register_model(SimdVector)
class _SimdVectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector_type: SimdVector) -> None:
        element_type = manager.lookup(vector_type.dtype).get_value_type()
        super().__init__(manager, vector_type, ir.VectorType(element_type, VECTOR_WIDTH))


FLOAT64_VECTOR, INT32_VECTOR = SimdVector(types.float64), SimdVector(types.int32)


def _get_vector_type(numba_type: Any) -> SimdVector:
    return FLOAT64_VECTOR if isinstance(getattr(numba_type, "dtype", numba_type), types.Float) else INT32_VECTOR


def _make_index_vector(indices: Iterable[int]) -> ir.Constant:
    return ir.Constant(ir.VectorType(_INT32, VECTOR_WIDTH), list(indices))


def _to_vector(context: Any, builder: Any, value: Any, value_type: Any, vector_type: SimdVector) -> Any:
    if isinstance(value_type, SimdVector):
        return value
    zeros = ir.Constant(context.get_value_type(vector_type), None)
    vector = builder.insert_element(zeros, context.cast(builder, value, value_type, vector_type.dtype), _INT32(0))
    return builder.shuffle_vector(vector, zeros, _make_index_vector([0] * VECTOR_WIDTH))


def _get_vector_pointer(context: Any, builder: Any, array_type: Any, array: Any, start: Any) -> Any:
    pointer = builder.gep(context.make_array(array_type)(context, builder, array).data, [start])
    return builder.bitcast(pointer, context.get_value_type(_get_vector_type(array_type)).as_pointer())


def _call_llvm_intrinsic(builder: Any, name: str, return_type: ir.Type, argument: Any) -> Any:
    function = get_or_insert_function(builder.module, ir.FunctionType(return_type, [argument.type]), name)
    return builder.call(function, [argument])


def _define_operator(operation: Callable[..., Any], instruction: str) -> None:
    @type_callable(operation)
    def infer_type(typing_context: Any) -> Any:
        return lambda left, right: FLOAT64_VECTOR if FLOAT64_VECTOR in (left, right) else None

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        typed_args = zip(args, signature.args, strict=True)
        return getattr(builder, instruction)(
            *(_to_vector(context, builder, *arg, FLOAT64_VECTOR) for arg in typed_args)
        )

    for operand_types in (SimdVector, SimdVector), (SimdVector, types.Number), (types.Number, SimdVector):
        lower_builtin(operation, *operand_types)(codegen)


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")


@intrinsic
def broadcast_scalar(typing_context: Any, value: Any) -> Any:
    """Return a vector with `value` in every element."""
    vector_type = _get_vector_type(value)

    def codegen(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return _to_vector(context, builder, args[0], value, vector_type)

    return vector_type(value), codegen


@intrinsic
def make_range_vector(typing_context: Any, start: Any) -> Any:
    """Return `range(start, start + VECTOR_WIDTH)` as a vector."""

    def codegen(context: Any, builder: Any, _: Any, args: Any) -> Any:
        starts = _to_vector(context, builder, args[0], start, INT32_VECTOR)
        return builder.add(starts, _make_index_vector(range(VECTOR_WIDTH)))

    return INT32_VECTOR(start), codegen


@intrinsic
def load_vector(typing_context: Any, array: Any, start: Any) -> Any:
    """Return `array[start : start + VECTOR_WIDTH]`, for float64 or 32-bit integers. Bounds are not checked."""

    def codegen(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.load(_get_vector_pointer(context, builder, array, *args), align=4)

    return _get_vector_type(array)(array, types.intp), codegen


@intrinsic
def gather_vector(typing_context: Any, array: Any, indices: Any, start: Any) -> Any:
    """Return `array[indices[start : start + VECTOR_WIDTH]]`, for unsigned integers of up to 32 bits."""

    def codegen(context: Any, builder: Any, _: Any, args: Any) -> Any:
        data = context.make_array(array)(context, builder, args[0]).data
        index_data = builder.gep(context.make_array(indices)(context, builder, args[1]).data, [args[2]])
        vector = _make_index_vector([0] * VECTOR_WIDTH)
        for offset in map(_INT32, range(VECTOR_WIDTH)):
            index = builder.zext(builder.load(builder.gep(index_data, [offset])), ir.IntType(64))
            element = builder.zext(builder.load(builder.gep(data, [index])), _INT32)
            vector = builder.insert_element(vector, element, offset)
        return vector

    return INT32_VECTOR(array, indices, types.intp), codegen


@intrinsic
def store_vector(typing_context: Any, array: Any, start: Any, vector: Any) -> Any:
    """Assign `vector` to `array[start : start + VECTOR_WIDTH]`."""

    def codegen(context: Any, builder: Any, _: Any, args: Any) -> Any:
        builder.store(args[2], _get_vector_pointer(context, builder, array, *args[:2]), align=4)

    return types.void(array, types.intp, vector), codegen


@intrinsic
def select_le(typing_context: Any, left: Any, right: Any, if_true: Any, if_false: Any) -> Any:
    """Return `if_true if left <= right else if_false`, elementwise."""
    operand_type, result_type = _get_vector_type(left), _get_vector_type(if_true)

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        typed_args = zip(args, signature.args, (operand_type, operand_type, result_type, result_type), strict=True)
        vectors = [_to_vector(context, builder, *arg) for arg in typed_args]
        compare = builder.fcmp_ordered if operand_type == FLOAT64_VECTOR else builder.icmp_signed
        return builder.select(compare("<=", *vectors[:2]), *vectors[2:])

    return result_type(left, right, if_true, if_false), codegen


@intrinsic
def compute_prefix_sums(typing_context: Any, vector: Any) -> Any:
    """Return the inclusive prefix sums of a float64 `vector` (Hillis-Steele scan)."""

    def codegen(context: Any, builder: Any, _: Any, args: Any) -> Any:
        sums, zeros = args[0], ir.Constant(args[0].type, None)
        for shift in 1, 2, 4, 8:
            mask = _make_index_vector(i - shift if i >= shift else VECTOR_WIDTH for i in range(VECTOR_WIDTH))
            sums = builder.fadd(sums, builder.shuffle_vector(sums, zeros, mask))
        return sums

    return FLOAT64_VECTOR(vector), codegen


@intrinsic
def extract_last(typing_context: Any, vector: Any) -> Any:
    """Return the last element of `vector`."""
    last_index = _INT32(VECTOR_WIDTH - 1)
    return vector.dtype(vector), lambda _, builder, __, args: builder.extract_element(args[0], last_index)


@intrinsic
def is_any_greater(typing_context: Any, vector: Any, bound: Any) -> Any:
    """Return True if any element of `vector` exceeds `bound`."""

    def codegen(context: Any, builder: Any, _: Any, args: Any) -> Any:
        mask = builder.fcmp_ordered(">", args[0], _to_vector(context, builder, args[1], bound, FLOAT64_VECTOR))
        return _call_llvm_intrinsic(builder, f"llvm.vector.reduce.or.v{VECTOR_WIDTH}i1", ir.IntType(1), mask)

    return types.boolean(vector, bound), codegen


def _make_reduction(integer_operation: str, float_operation: str) -> Any:
    """Return an intrinsic that reduces a vector without NaNs to a scalar."""

    @intrinsic
    def reduce_vector(typing_context: Any, vector: Any) -> Any:
        is_float = vector == FLOAT64_VECTOR
        suffix = f"{float_operation}.v{VECTOR_WIDTH}f64" if is_float else f"{integer_operation}.v{VECTOR_WIDTH}i32"

        def codegen(context: Any, builder: Any, _: Any, args: Any) -> Any:
            result = _call_llvm_intrinsic(builder, f"llvm.vector.reduce.{suffix}", args[0].type.element, args[0])
            if is_float:
                result.fastmath.add("nnan")
            return result

        return vector.dtype(vector), codegen

    return reduce_vector


reduce_min, reduce_max = _make_reduction("smin", "fmin"), _make_reduction("smax", "fmax")


@intrinsic
def reduce_sum(typing_context: Any, vector: Any) -> Any:
    """Return the pairwise sum of a float64 `vector`."""

    def codegen(context: Any, builder: Any, _: Any, args: Any) -> Any:
        sums = args[0]
        for stride in 8, 4, 2, 1:
            mask = _make_index_vector(i ^ stride for i in range(VECTOR_WIDTH))
            sums = builder.fadd(sums, builder.shuffle_vector(sums, sums, mask))
        return builder.extract_element(sums, _INT32(0))

    return types.float64(vector), codegen


@intrinsic
def compute_log2(typing_context: Any, vector: Any) -> Any:
    """Return the elementwise base-2 logarithm of `vector`."""
    name = f"llvm.log2.v{VECTOR_WIDTH}f64"
    return FLOAT64_VECTOR(vector), lambda _, builder, __, args: _call_llvm_intrinsic(builder, name, args[0].type, *args)


@intrinsic
def count_set_bits(typing_context: Any, word: Any) -> Any:
    """Return the population count of a uint64 `word`."""
    return types.uint64(types.uint64), lambda _, builder, __, args: builder.ctpop(args[0])
