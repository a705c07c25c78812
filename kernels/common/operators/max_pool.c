/* CB_MAX_POOL, which is exact in FP16 arithmetic. */
#include "kernels/common/operators/pool.h"

void SYMBOL(run_max_pool)(const struct window_call *call, const struct cb_op *)
{
    pool_pixels(call, false, false);
}
