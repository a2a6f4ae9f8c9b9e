"""LLVM intrinsics for what Numba's Python cannot express: raw addresses, and a product held in registers.

Each intrinsic receives the Numba types of its arguments, and returns its signature and a function that emits its code.
"""

from typing import Any, NewType

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from hyperpersona_dgl.encoder.backends.int8.constants import BLOCK_SIZE, TILE_ROWS, get_target_cpu

intrinsic: Any = extending.intrinsic  # its type stub counts the typing context among the caller's arguments
Address = NewType("Address", int)
_INT16 = ir.IntType(16)
_INT32 = ir.IntType(32)


@intrinsic
def wrap_address(_: Any, address: Any, shape: Any, dtype: Any) -> Any:
    """Return a C-contiguous array over the memory at `address`. Numba's `carray` would need its runtime."""
    array_type = types.Array(dtype.instance_type, getattr(shape, "count", 1), "C")

    def emit_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sizes = cgutils.unpack_tuple(builder, arguments[1]) if array_type.ndim > 1 else [arguments[1]]
        item_size = context.get_abi_sizeof(context.get_data_type(array_type.dtype))
        strides = [sizes[0].type(item_size)]
        for size in reversed(sizes[1:]):
            strides.insert(0, builder.mul(strides[0], size))
        array = context.make_array(array_type)(context, builder)
        data = builder.bitcast(arguments[0], array.data.type)
        context.populate_array(array, data=data, shape=sizes, strides=strides, itemsize=item_size, meminfo=None)
        return array._getvalue()

    return array_type(address, shape, dtype), emit_code


@intrinsic
def get_start_address(_: Any, array: Any) -> Any:
    """Return the address of an array's first element."""

    def emit_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array_struct = context.make_array(array)(context, builder, arguments[0])
        return builder.bitcast(array_struct.data, cgutils.voidptr_t)

    return types.voidptr(array), emit_code


@intrinsic
def get_end_address(_: Any, array: Any) -> Any:
    """Return the address after an array's last element, where the next array in a buffer can start."""

    def emit_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array_struct = context.make_array(array)(context, builder, arguments[0])
        return builder.bitcast(builder.gep(array_struct.data, [array_struct.nitems]), cgutils.voidptr_t)

    return types.voidptr(array), emit_code


def _wrap_binary_float_function(llvm_name: str) -> Any:
    """Return an intrinsic that calls the LLVM function `llvm_name` on two float32 values."""

    def emit_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        function_type = ir.FunctionType(ir.FloatType(), [ir.FloatType()] * 2)
        function = cgutils.get_or_insert_function(builder.module, function_type, llvm_name)
        return builder.call(function, arguments, fastmath=["fast"])

    return intrinsic(lambda _, left, right: (types.float32(types.float32, types.float32), emit_code))


# The NaN semantics of Python's max and min prevent a loop from being vectorized.
fmax = _wrap_binary_float_function("llvm.maxnum.f32")
fmin = _wrap_binary_float_function("llvm.minnum.f32")


@intrinsic
def multiply_pairs(_: Any, left: Any, right: Any, out: Any) -> Any:
    """Set out[row, column] = Σ left[row, 2 * pair + half] * right[pair, column, half] for the first TILE_ROWS rows.

    `left` and `right` are int16, and `out` is int32. The column count is a multiple of BLOCK_SIZE. CPUs multiply and
    add such pairs in one instruction, at twice the rate of fp32.
    """
    return types.none(left, right, out), _emit_tile_product


def _emit_tile_product(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Emit the loops of `multiply_pairs`."""
    left, right, out = zip(signature.args, arguments, strict=True)
    right_type, right_value = right
    right_shape = context.make_array(right_type)(context, builder, right_value).shape
    pair_count, column_count, _ = cgutils.unpack_tuple(builder, right_shape)
    lane_count = 16 if "+avx512bw" in get_target_cpu().features else 8
    assert BLOCK_SIZE % (2 * lane_count) == 0
    vector_type = ir.VectorType(_INT32, lane_count)
    index_type = column_count.type

    def get_pointer(argument: tuple[Any, Any], pointee_type: Any, *indices: Any) -> Any:
        array_type, value = argument
        array_struct = context.make_array(array_type)(context, builder, value)
        pointer = cgutils.get_item_pointer(context, builder, array_type, array_struct, indices)
        return builder.bitcast(pointer, pointee_type.as_pointer())

    # TILE_ROWS by two accumulators hide the instruction's latency, and still fit in sixteen registers.
    lane_offsets = (0, lane_count)
    accumulators = {
        (row, offset): cgutils.alloca_once(builder, vector_type) for row in range(TILE_ROWS) for offset in lane_offsets
    }
    with cgutils.for_range_slice(builder, index_type(0), column_count, index_type(2 * lane_count)) as (column, _):
        columns = {offset: builder.add(column, index_type(offset)) for offset in lane_offsets}
        for accumulator in accumulators.values():
            builder.store(vector_type(None), accumulator)
        with cgutils.for_range(builder, pair_count) as pair:
            for (row, offset), accumulator in accumulators.items():
                left_pointer = get_pointer(left, _INT32, index_type(row), builder.add(pair.index, pair.index))
                right_pointer = get_pointer(right, vector_type, pair.index, columns[offset], index_type(0))
                left_pairs = _emit_broadcast(builder, builder.load(left_pointer, align=2), vector_type)
                products = _emit_pair_products(builder, left_pairs, builder.load(right_pointer, align=2))
                builder.store(builder.add(builder.load(accumulator), products), accumulator)
        for (row, offset), accumulator in accumulators.items():
            out_pointer = get_pointer(out, vector_type, index_type(row), columns[offset])
            builder.store(builder.load(accumulator), out_pointer, align=4)
    return context.get_dummy_value()


def _emit_broadcast(builder: Any, value: Any, vector_type: Any) -> Any:
    """Emit a vector with `value` in every lane."""
    vector = builder.insert_element(vector_type(None), value, _INT32(0))
    return builder.shuffle_vector(vector, vector, vector_type(None))


def _emit_pair_products(builder: Any, left: Any, right: Any) -> Any:
    """Emit a * c + b * d for each 32-bit lane, which holds the int16 pair (a, b) in `left` and (c, d) in `right`."""
    lane_count = left.type.count
    if "+avx2" in get_target_cpu().features:
        pair_vector_type = ir.VectorType(_INT16, 2 * lane_count)
        name = "llvm.x86.avx512.pmaddw.d.512" if lane_count == 16 else "llvm.x86.avx2.pmadd.wd"
        function_type = ir.FunctionType(left.type, [pair_vector_type] * 2)
        instruction = cgutils.get_or_insert_function(builder.module, function_type, name)
        return builder.call(instruction, [builder.bitcast(vector, pair_vector_type) for vector in (left, right)])
    shift = left.type([16] * lane_count)
    low_halves = [builder.ashr(builder.shl(vector, shift), shift) for vector in (left, right)]
    high_halves = [builder.ashr(vector, shift) for vector in (left, right)]
    return builder.add(builder.mul(*low_halves), builder.mul(*high_halves))
