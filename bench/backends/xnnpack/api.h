/* XNNPACK's two APIs behind one interface. */
#ifndef BENCH_BACKENDS_XNNPACK_API_H
#define BENCH_BACKENDS_XNNPACK_API_H

#include "bench/backends/xnnpack/library.h"

struct xnnpack_options {
    pthreadpool_t pool;
    bool profile; /* enables xnnpack_runtime_get_operator_names */
    /* f16 for a graph that was converted to f32 for an older runtime; else the graph's type. */
    enum cb_dtype compute_dtype;
};

struct xnnpack_api {
    struct cb_kernel variant;
    /* Both take a graph from xnnpack_lower_graph. */
    bool (*supports)(const struct cb_graph *graph, struct cb_error *reason);
    /* `graph` must be supported. Returns nullptr on failure. */
    void *(*create)(const struct cb_graph *graph, const struct cb_buffers *buffers,
                    struct xnnpack_options options, struct cb_error *error);
    bool (*run)(void *state);
    void (*destroy)(void *state);
};

extern const struct xnnpack_api xnnpack_runtime_api, xnnpack_operator_api;

/* Writes the names of the operators that the runtime created, such as "Fully Connected (NC, PF16)
 * GEMM", each with its terminator. Returns their total size: 0 if XNNPACK does not report them, or
 * if they exceed `capacity`. `state` comes from xnnpack_runtime_api. */
size_t xnnpack_runtime_get_operator_names(void *state, char *names, size_t capacity);

/* The parameters of a sliding window, and of a convolution, in the order of both APIs. */
#define POOL_GEOMETRY(op)                                                                          \
    (op)->conv.pad_top, (op)->conv.pad_right, (op)->conv.pad_bottom, (op)->conv.pad_left,          \
        (op)->conv.kernel_h, (op)->conv.kernel_w, (op)->conv.stride_h, (op)->conv.stride_w
#define WINDOW_GEOMETRY(op) POOL_GEOMETRY(op), (op)->conv.dilation_h, (op)->conv.dilation_w
#define CONV_GEOMETRY(op)                                                                          \
    WINDOW_GEOMETRY(op), (op)->conv.groups, (op)->input.c / (op)->conv.groups,                     \
        (op)->output.c / (op)->conv.groups

#define DIMS(shape)  ((const size_t[]){(shape).n, (shape).h, (shape).w, (shape).c})
#define AXES(values) ((const size_t[]){(values)[0], (values)[1], (values)[2], (values)[3]})

static inline uint32_t get_resize_flags(const struct cb_op *op)
{
    static const uint32_t flags[] = {[CB_HALF_PIXEL] = 0,
                                     [CB_ALIGN_CORNERS] = XNN_FLAG_ALIGN_CORNERS,
                                     [CB_ASYMMETRIC] = XNN_FLAG_TENSORFLOW_LEGACY_MODE};
    return flags[op->resize.coordinates];
}

#endif
