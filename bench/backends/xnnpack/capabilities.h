/* Which operators this XNNPACK has as one operator of its own. */
#ifndef BENCH_BACKENDS_XNNPACK_CAPABILITIES_H
#define BENCH_BACKENDS_XNNPACK_CAPABILITIES_H

#include "bench/backends/xnnpack/library.h"

enum {
    XNNPACK_MAX_CONCAT_INPUTS = !XNNPACK_RESHAPES     ? CB_MAX_INPUTS
                                : XNNPACK_CONCATENATE ? 5
                                                      : 2
};

/* With the type and the parameters of `op`, in the graph runtime or, before XNNPACK_RESHAPES, in
 * the operator API. An unbounded CB_CLAMP to or from f32 is a conversion. */
bool xnnpack_has_operator(const struct cb_op *op);

/* Whether input `index` has the output's type, scale and zero point. */
bool op_keeps_format(const struct cb_op *op, int index);
bool op_has_clamp(const struct cb_op *op);

/* The rows or columns that a transposed convolution adds at the end of `axis`. */
int32_t get_output_adjustment(const struct cb_op *op, enum cb_axis axis);

#endif
