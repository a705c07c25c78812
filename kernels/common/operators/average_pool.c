/* CB_AVERAGE_POOL, whose sums could overflow in FP16. */
#define SIMD_NEEDS_F32

#include "kernels/common/operators/pool.h"

void SYMBOL(run_average_pool)(const struct window_call *call, const struct cb_op *op)
{
    pool_pixels(call, true, op->average_pool.counts_padding);
}
