"""Small matrix products over lanes, with each block of results held in registers.

Both take (array, target, target_step, left, left_step, right, right_step, count, width) and form, for
j < width, the sum over i < count of lanes[left + i · left_step] · entry j from right + i · right_step.
Result j belongs at target + j · target_step. `count` is at least 1.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic

from cestgm_bayes.compiled.lanes import FLAGS, LANES, REALS, broadcast

# Results in a block: as many as the registers hold.
WIDEST, USUAL = (12, 8) if "+avx512f" in get_host_cpu_features() else (6, 5)


def _emit_block(builder: Any, data: Any, arguments: list[Any], first: Any, size: int, tally: bool) -> None:
    target, target_step, left, left_step, right, right_step, count = arguments
    index, entry = cgutils.intp_t, LANES if tally else 1

    def at(start: Any, step: Any, times: Any) -> Any:
        return builder.gep(start, [builder.mul(step, times)])

    def lanes(address: Any) -> Any:
        return builder.bitcast(address, REALS.as_pointer())

    target, left, right = (builder.gep(data, [start]) for start in (target, left, right))
    results = [lanes(at(target, target_step, builder.add(first, index(j)))) for j in range(size)]
    starts = [builder.load(result, align=8) if tally else ir.Constant(REALS, None) for result in results]
    sums = [cgutils.alloca_once_value(builder, start) for start in starts]
    with cgutils.for_range(builder, count) as loop:
        factor = builder.load(lanes(at(left, left_step, loop.index)), align=8)
        row = at(at(right, right_step, loop.index), index(entry), first)
        for j, total in enumerate(sums):
            place = builder.gep(row, [index(j * entry)])
            other = builder.load(lanes(place), align=8) if tally else broadcast(builder, builder.load(place))
            product = builder.fmul(factor, other, flags=FLAGS)
            builder.store(builder.fadd(builder.load(total), product, flags=FLAGS), total)
    for result, total in zip(results, sums, strict=True):
        builder.store(builder.load(total), result, align=8)


def _product(tally: bool) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array, *places, width = arguments
        data, index = context.make_array(signature.args[0])(context, builder, array).data, cgutils.intp_t
        builder.assume(builder.icmp_signed(">", places[-1], index(0)))
        done = cgutils.alloca_once_value(builder, index(0))
        choose, end = builder.append_basic_block(), builder.append_basic_block()
        builder.branch(choose)
        builder.position_at_end(choose)
        first = builder.load(done)
        rest = builder.sub(width, first)
        wide = builder.append_basic_block()
        cases = builder.switch(rest, wide)
        builder.position_at_end(wide)
        _emit_block(builder, data, places, first, USUAL, tally)
        builder.store(builder.add(first, index(USUAL)), done)
        builder.branch(choose)
        for size in range(1, WIDEST + 1):
            cases.add_case(index(size), last := builder.append_basic_block())
            builder.position_at_end(last)
            _emit_block(builder, data, places, first, size, tally)
            builder.branch(end)
        builder.position_at_end(end)
        return context.get_dummy_value()

    def typed(_: Any, array: Any, a: Any, b: Any, c: Any, d: Any, e: Any, f: Any, g: Any, h: Any) -> Any:
        return types.void(array, *[types.int64] * 8), build

    return intrinsic(typed)


set_products: Any = _product(tally=False)  # the right entries are single numbers
add_products: Any = _product(tally=True)  # the right entries are lanes, and the results are added to
