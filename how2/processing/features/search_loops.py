"""The pitch tracker's Viterbi search. Call it through `Loops`."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit
from numba.core.types import float32, intp, void
from numba.extending import intrinsic

from how2.native.compiling import loop

_BLOCK_STATES = 64


def _define_lower_block(_typing: Any, known: Any, known_at: Any, jumps: Any, jumps_at: Any, cost: Any) -> Any:
    """`known[known_at + i] = min(known[known_at + i], cost + jumps[jumps_at + i])` for a block of i.

    Most of the search is spent here, and LLVM leaves so short a loop scalar unless given it as one vector.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        block, lane = ir.VectorType(ir.FloatType(), _BLOCK_STATES), ir.IntType(32)

        def block_of(argument: int) -> Any:
            array = context.make_array(signature.args[argument])(context, builder, values[argument])
            return builder.bitcast(builder.gep(array.data, [values[argument + 1]]), block.as_pointer())

        known, jumps = block_of(0), block_of(2)
        cost = builder.insert_element(block(None), values[4], lane(0))
        costs = builder.shuffle_vector(cost, cost, ir.VectorType(lane, _BLOCK_STATES)(None))
        old, new = builder.load(known, align=4), builder.fadd(costs, builder.load(jumps, align=4))
        builder.store(builder.select(builder.fcmp_ordered("<", new, old), new, old), known, align=4)

    return void(float32[::1], intp, float32[::1], intp, float32), generate


_lower_block: Any = intrinsic(_define_lower_block)


@njit(inline="always")
def _best_source(costs: np.ndarray, jump_costs: np.ndarray, state: int, lowest: int) -> Any:
    """The state, from `lowest` up, from which `state` is cheapest to reach. The first of equals."""
    sources, jumps = costs[lowest:], jump_costs[len(costs) - 1 - state + lowest :]
    best = np.int64(2**63 - 1)
    for i in range(len(sources)):
        cost = np.float32(sources[i] + jumps[i])
        # The bits of positive floats sort as the floats do, so one minimum finds the cost and its place.
        best = min(best, np.int64(cost.view(np.int32)) << 32 | i)
    return lowest + (best & 0xFFFFFFFF)


@loop("nnan", "nsz")
def best_path(
    scores: np.ndarray, handicaps: np.ndarray, jump_costs: np.ndarray, path: np.ndarray, reached: np.ndarray
) -> None:
    """The exact Viterbi path. `scores` turn into costs, and `reached` starts as one zero per state.

    The cost of a jump is convex, so best sources never cross: those of a block of states lie between the
    best sources of its two ends.

    In silence many paths all but tie. Costs are therefore added in float32 and in Kaldi's order.
    """
    frames, states = scores.shape
    for frame in range(frames):
        costs = scores[frame]
        for state in range(states):
            score = costs[state]
            costs[state] = reached[state] + (np.float32(1) - score + handicaps[state] * score)
        least = costs[0]
        for state in range(states):
            least = min(least, costs[state])
        for state in range(states):
            costs[state] -= least
            reached[state] = np.inf
        lowest = 0
        for block in range(0, states, _BLOCK_STATES):
            # The last block is moved back to fit.
            first = min(block, states - _BLOCK_STATES)
            highest = _best_source(costs, jump_costs, first + _BLOCK_STATES - 1, lowest)
            for source in range(lowest, highest + 1):
                _lower_block(reached, first, jump_costs, states - 1 + first - source, costs[source])
            lowest = highest
    state = 0
    while scores[-1, state] > 0:
        state += 1
    for frame in range(frames - 1, -1, -1):
        state = path[frame] = _best_source(scores[frame], jump_costs, state, 0)
