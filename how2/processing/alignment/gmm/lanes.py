"""A weighted sum of rows that stays in vector registers, which LLVM does not find in plain loops."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from how2.processing.alignment.gmm.mixtures import LANES


def _weighted_sum(_: Any, weights: Any, count: Any, rows: Any, out: Any) -> Any:
    """out = weights[:count] @ rows[:count], for contiguous float32 arrays and a constant `count`."""
    terms = count.literal_value

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        vector = ir.VectorType(ir.FloatType(), LANES)
        weights, rows, out = (
            context.make_array(signature.args[n])(context, builder, arguments[n]).data for n in (0, 2, 3)
        )
        rows, out = (builder.bitcast(each, vector.as_pointer()) for each in (rows, out))
        first_lane = ir.Constant(ir.VectorType(ir.IntType(32), LANES), None)
        total = ir.Constant(vector, None)
        for n in range(terms):
            weight = builder.load(cgutils.gep(builder, weights, n))
            lone = builder.insert_element(ir.Constant(vector, None), weight, cgutils.int32_t(0))
            row = builder.load(cgutils.gep(builder, rows, n), align=4)
            product = builder.fmul(builder.shuffle_vector(lone, lone, first_lane), row, flags=["fast"])
            total = builder.fadd(total, product, flags=["fast"])
        builder.store(total, out, align=4)

    return types.void(weights, count, rows, out), generate


weighted_sum: Any = intrinsic(prefer_literal=True)(_weighted_sum)
