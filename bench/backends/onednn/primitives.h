/* One oneDNN primitive for one operator, on versions 2 and 3 of its API. */
#ifndef BENCH_BACKENDS_ONEDNN_PRIMITIVES_H
#define BENCH_BACKENDS_ONEDNN_PRIMITIVES_H

#include <oneapi/dnnl/dnnl.h>

#include "convbench.h"

/* What a convolution does to its result after the clamp. */
enum epilogue {
    EPILOGUE_NONE,
    EPILOGUE_HARDSWISH,
    EPILOGUE_ADD,        /* adds inputs[1] */
    EPILOGUE_ACCUMULATE, /* adds what the output held before */
};

struct primitive_spec {
    const struct cb_op *op;
    enum epilogue epilogue;
    const void *inputs[CB_MAX_INPUTS];
    void *output;
};

struct primitive {
    dnnl_primitive_t handle;
    const char *implementation; /* oneDNN's name for it */
    int argument_count;
    dnnl_exec_arg_t arguments[5];
};

/* Returns false, with the reason, if this adapter or oneDNN has no implementation of `op`. Reads
 * no weights. */
bool primitive_is_supported(const struct cb_op *op, dnnl_engine_t engine, struct cb_error *reason);

/* Reorders the weights into the layout that the implementation prefers. `primitive` must be
 * zeroed, and must be destroyed after a failure too. */
dnnl_status_t primitive_create(struct primitive *primitive, const struct primitive_spec *spec,
                               dnnl_engine_t engine, dnnl_stream_t stream);
void primitive_destroy(struct primitive *primitive);

#endif
