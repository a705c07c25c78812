/* The interface between convbench and a backend, built in or loaded with --plugin.
 *
 * A plug-in is a shared library that defines `const struct cb_backend convbench_backend`.
 * Every function of a backend preserves the floating-point control registers and the callee-saved
 * registers. Structs that may grow start with their size; new fields go at the end. */
#ifndef CONVBENCH_H
#define CONVBENCH_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif

#define CB_INTERFACE_VERSION 2

#define CB_MAX_INPUTS  8  /* of an operator, and of a graph */
#define CB_MAX_OUTPUTS 16 /* of a graph */

/* One line that tells the user what went wrong, or why a graph was declined. */
struct cb_error {
    char text[512];
};

/* Fills `error` and returns false, for `return cb_fail(error, ...)`. */
__attribute__((format(printf, 2, 3))) static inline bool cb_fail(struct cb_error *error,
                                                                 const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(error->text, sizeof error->text, format, args);
    va_end(args);
    return false;
}

/* Float types hold for activations, weights and bias alike. Quantised types have an int32 bias;
 * the per-channel ones have symmetric int8 weights. */
enum cb_dtype { CB_F16, CB_F32, CB_U8, CB_S8, CB_U8_PER_CHANNEL, CB_S8_PER_CHANNEL };

/* Of the graph's inputs and outputs. Tensors are dense. */
enum cb_layout { CB_NHWC, CB_NCHW };

struct cb_shape {
    int32_t n, h, w, c;
};

/* A sliding window. Output channel o of a convolution reads the input channels of group
 * o / (output.c / groups). */
struct cb_conv {
    int32_t kernel_h, kernel_w;
    int32_t stride_h, stride_w;
    int32_t dilation_h, dilation_w;
    int32_t pad_top, pad_right, pad_bottom, pad_left;
    int32_t groups;
};

/* Padding counts as zeros in the mean, or is ignored. */
struct cb_average_pool {
    struct cb_conv window; /* also readable as cb_op.conv */
    bool counts_padding;
};

/* The constants of an activation's formula. */
struct cb_activation {
    float alpha, beta;
};

/* output = clamp(f(a, b), min, max), where a is input 0 and b is input 1. An axis of size 1 in
 * either is broadcast. */
struct cb_binary {
    /* The operator has one input, and b is in cb_op.weights. Input 1's shape, type, scale and zero
     * point describe b. */
    bool has_constant;
    bool is_reversed; /* f(b, a); only with a constant */
};

/* Indexes the arrays below, in either layout. */
enum cb_axis { CB_AXIS_N, CB_AXIS_H, CB_AXIS_W, CB_AXIS_C, CB_AXIS_COUNT };

struct cb_concat {
    enum cb_axis axis;
    int32_t input_count;
};

/* Along each axis, output index i reads input index begin + i * step. Steps are positive. */
struct cb_slice {
    int32_t begin[CB_AXIS_COUNT], step[CB_AXIS_COUNT];
};

enum cb_pad_mode {
    CB_PAD_CONSTANT,
    CB_PAD_REFLECT, /* mirrors at the first and the last element, which are not repeated */
    CB_PAD_EDGE,    /* repeats the first and the last element */
};

struct cb_pad {
    int32_t before[CB_AXIS_COUNT], after[CB_AXIS_COUNT];
    enum cb_pad_mode mode;
    float value; /* CB_PAD_CONSTANT: a real value */
};

/* The input coordinate of output index i, along an axis of `in` and `out` elements. */
enum cb_coordinates {
    CB_HALF_PIXEL,    /* (i + 1/2) * in / out - 1/2 */
    CB_ALIGN_CORNERS, /* i * (in - 1) / (out - 1); 0 if out is 1 */
    CB_ASYMMETRIC,    /* i * in / out */
};

enum cb_rounding { CB_ROUND_HALF_UP, CB_ROUND_HALF_DOWN, CB_ROUND_DOWN, CB_ROUND_UP };

/* Coordinates are exact fractions, and are clamped to [0, in - 1]. */
struct cb_resize {
    enum cb_coordinates coordinates;
    enum cb_rounding rounding; /* CB_RESIZE_NEAREST only */
};

/* With C channels on the side that has fewer, the element at (y, x) of a block and channel c is
 * channel (y * size + x) * C + c of the other side. */
struct cb_block {
    int32_t size;
};

/* Output axis i is input axis axes[i]. */
struct cb_transpose {
    enum cb_axis axes[CB_AXIS_COUNT];
};

/* The scales and zero points of an operator's tensors: real = scale * (stored - zero). The bias has
 * scale input_scale * weight scale. */
struct cb_quantisation {
    union {
        float input_scale; /* of inputs[0] */
        float input_scales[CB_MAX_INPUTS];
    };
    float output_scale;
    union {
        int32_t input_zero; /* of inputs[0] */
        int32_t input_zeros[CB_MAX_INPUTS];
    };
    int32_t weight_zero, output_zero;
    const float *weight_scales; /* one, or output.c for the per-channel types */
};

/* Later releases append types: decline every type that you do not implement. In a quantised type,
 * an operator other than CB_CONV computes on real values and rounds to the output's scale. */
enum cb_op_type {
    CB_CONV,
    CB_HARDSWISH,           /* x * clamp(x + 3, 0, 6) / 6 */
    CB_GLOBAL_AVERAGE_POOL, /* n,h,w,c to n,1,1,c */
    CB_MULTIPLY,            /* the second input is n,1,1,c: a scale per image and channel */
    CB_ADD,                 /* two inputs of one shape */
    CB_MAX_POOL,            /* over the window in `conv`; padding is ignored, and fills no window */
    CB_AVERAGE_POOL,        /* `average_pool` */
    /* `conv`: input row i and kernel row k add to output row i * stride + k * dilation - pad_top */
    CB_TRANSPOSED_CONV,
    /* Activations, with their constants in `activation`. */
    CB_CLAMP,       /* clamp(x, min, max) */
    CB_LEAKY_RELU,  /* x < 0 ? alpha * x : x */
    CB_ELU,         /* x < 0 ? alpha * (exp(x) - 1) : x */
    CB_SIGMOID,     /* 1 / (1 + exp(-x)) */
    CB_SILU,        /* x / (1 + exp(-x)) */
    CB_TANH,        /* tanh(x) */
    CB_HARDSIGMOID, /* clamp(alpha * x + beta, 0, 1) */
    CB_GELU,        /* x * (1 + erf(x / sqrt(2))) / 2 */
    CB_EXP,         /* exp(x) */
    /* `binary`. A sum or a product that fits CB_ADD or CB_MULTIPLY has that type instead. */
    CB_BROADCAST_ADD,
    CB_BROADCAST_MULTIPLY,
    CB_SUBTRACT,
    CB_MINIMUM,
    CB_MAXIMUM,
    CB_PRELU,           /* a < 0 ? a * b : a */
    CB_SOFTMAX,         /* over the channels of each pixel */
    CB_RESIZE_BILINEAR, /* `resize`, to output.h x output.w */
    /* These only move elements. */
    CB_RESIZE_NEAREST,  /* `resize` */
    CB_CONCAT,          /* `concat` */
    CB_SLICE,           /* `slice`; a split is one for each part */
    CB_CHANNEL_SHUFFLE, /* input channel g * (c / groups) + i becomes i * groups + g */
    CB_PAD,             /* `pad` */
    CB_DEPTH_TO_SPACE,  /* `block` */
    CB_SPACE_TO_DEPTH,  /* `block` */
    CB_RESHAPE,         /* keeps the elements in NHWC order */
    CB_TRANSPOSE,       /* `transpose` */
    CB_OP_TYPE_COUNT
};

/* The value of cb_op.inputs[] that stands for cb_buffers.inputs[i], and the other way round. */
#define CB_GRAPH_INPUT(i) (-1 - (i))

/* A node of a graph. Its type and parameters determine the number of inputs; it has one output. */
struct cb_op {
    uint32_t size;
    enum cb_op_type type;
    int32_t inputs[CB_MAX_INPUTS]; /* an earlier operator's index, or CB_GRAPH_INPUT(i) */
    union {
        struct cb_shape input; /* of inputs[0] */
        struct cb_shape input_shapes[CB_MAX_INPUTS];
    };
    struct cb_shape output;
    /* The operator's parameters: `type` selects the member. */
    union {
        struct cb_conv conv;
        struct cb_average_pool average_pool;
        struct cb_activation activation;
        struct cb_binary binary;
        struct cb_resize resize;
        struct cb_concat concat;
        struct cb_slice slice;
        int32_t shuffle_groups;
        struct cb_pad pad;
        struct cb_block block;
        struct cb_transpose transpose;
        int32_t reserved[16]; /* keeps the layout fixed when a member is added */
    };
    /* The fused clamp of a convolution, a `binary` operator or CB_CLAMP, in real values. Infinite
     * if unbounded. */
    float min, max;
    /* Of a convolution, transposed or not: [output.c][kernel_h][kernel_w][input.c / groups]. A
     * constant operand is in NHWC order. */
    const void *weights;
    const void *bias; /* of a convolution: [output.c] */
    struct cb_quantisation quantisation;
    enum cb_dtype input_dtypes[CB_MAX_INPUTS], output_dtype;
};

/* An input or the output of an operator. */
struct cb_tensor {
    struct cb_shape shape;
    enum cb_dtype dtype;
    float scale; /* this and `zero` apply to the quantised types */
    int32_t zero;
};

static inline struct cb_tensor cb_get_input_tensor(const struct cb_op *op, int input)
{
    struct cb_tensor tensor = {op->input_shapes[input], op->input_dtypes[input],
                               op->quantisation.input_scales[input],
                               op->quantisation.input_zeros[input]};
    return tensor;
}

static inline struct cb_tensor cb_get_output_tensor(const struct cb_op *op)
{
    struct cb_tensor tensor = {op->output, op->output_dtype, op->quantisation.output_scale,
                               op->quantisation.output_zero};
    return tensor;
}

/* Operators in execution order. A single layer is a graph of one. The graph and its weights stay
 * valid until release. */
struct cb_graph {
    uint32_t size;
    enum cb_dtype dtype; /* the type of the case, and of its weights */
    enum cb_layout layout;
    size_t op_count;
    const struct cb_op *const *ops;
    /* The last operator writes output 0; operator extra_outputs[i] writes output i + 1. No operator
     * writes two outputs. Later operators may read an output. */
    size_t extra_output_count;
    int32_t extra_outputs[CB_MAX_OUTPUTS - 1];
};

static inline size_t cb_get_output_count(const struct cb_graph *graph)
{
    return 1 + graph->extra_output_count;
}

/* The index of the operator that writes cb_buffers.outputs[output]. */
static inline size_t cb_get_output_op_index(const struct cb_graph *graph, size_t output)
{
    return output ? (size_t)graph->extra_outputs[output - 1] : graph->op_count - 1;
}

/* Aligned to 64 bytes and fixed from prepare to release. Inputs are filled after prepare, and their
 * values may change between any two calls of run. */
struct cb_buffers {
    uint32_t size;
    const void *inputs[CB_MAX_INPUTS];
    union {
        void *output; /* outputs[0] */
        void *outputs[CB_MAX_OUTPUTS];
    };
};

enum cb_feature {
    CB_AVX2 = 1 << 0,   /* with FMA3 and F16C */
    CB_AVX512 = 1 << 1, /* F, BW, DQ and VL */
    CB_AVX512_FP16 = 1 << 2,
    CB_NEON = 1 << 8,
    CB_NEON_FP16 = 1 << 9,  /* scalar and vector FP16 arithmetic */
    CB_NEON_FHM = 1 << 10,  /* FMLAL */
    CB_NEON_DOT = 1 << 11,  /* SDOT and UDOT */
    CB_NEON_I8MM = 1 << 12, /* SMMLA, UMMLA and USDOT */
    CB_SVE = 1 << 13,
    CB_SVE2 = 1 << 14,
    CB_SME = 1 << 15,
    CB_SME2 = 1 << 16,
};

/* Where a graph runs. All but `kernel`, `threads` and `pool` stay the same within a process. */
struct cb_target {
    uint32_t size;
    uint32_t features;        /* cb_feature bits that may be used */
    bool features_capped;     /* --isa is given: use nothing newer, named in cb_feature or not */
    uint32_t midr;            /* MIDR_EL1 of the core; 0 if unknown or not Arm */
    const char *kernel;       /* a name from the backend's own list, or NULL for its best */
    size_t threads;           /* the caller's included */
    struct pthreadpool *pool; /* pinned threads; NULL for one thread */
};

enum cb_accumulator { CB_ACCUMULATE_F32, CB_ACCUMULATE_F16, CB_ACCUMULATE_I32 };

enum cb_algorithm {
    CB_ALGORITHM_DIRECT,   /* sums each output's products, in any order: GEMM and im2col too */
    CB_ALGORITHM_WINOGRAD, /* F(tile_h x tile_w, kernel_h x kernel_w) */
};

/* What prepare chose. The accumulator and the algorithm set the error bound and the hardware
 * limit. */
struct cb_choice {
    uint32_t size;
    enum cb_accumulator accumulator;
    char kernel[64];
    char isa[16];
    enum cb_algorithm algorithm; /* CB_ALGORITHM_DIRECT unless prepare sets it */
    int32_t tile_h, tile_w;      /* CB_ALGORITHM_WINOGRAD: the size of an output tile */
};

/* A variant that --kernel can name. */
struct cb_kernel {
    const char *name;
    const char *summary;
    uint32_t features; /* that it needs */
};

enum cb_role {
    CB_ROLE_OWN,       /* kernels under development */
    CB_ROLE_PEER,      /* a library to compare them with */
    CB_ROLE_REFERENCE, /* bit-exact if quantised; its speed is not gated */
};

struct cb_backend {
    uint32_t size;    /* sizeof(struct cb_backend) */
    uint32_t version; /* CB_INTERFACE_VERSION */
    const char *name;
    size_t overread_bytes; /* how far run may read past the end of an input */

    /* False, with the reason, to decline. Looks at shapes only: weights may be NULL. */
    bool (*supports)(const struct cb_graph *graph, const struct cb_target *target,
                     struct cb_error *reason);
    /* Packs weights and plans; reported as set-up time. Returns the state, or NULL on failure. */
    void *(*prepare)(const struct cb_graph *graph, const struct cb_buffers *buffers,
                     const struct cb_target *target, struct cb_choice *choice,
                     struct cb_error *error);
    /* The timed part: computes the outputs from the current inputs on every call. False on
     * failure. */
    bool (*run)(void *state);
    void (*release)(void *state);

    /* Optional: the version or build ID of the library behind the backend. */
    const char *(*library_version)(void);
    /* Optional: variant `index`, or NULL past the last. */
    const struct cb_kernel *(*kernel)(size_t index);
    /* Optional: suspends the backend's own threads. The next run may be slow. */
    void (*park)(void *state);
    /* Optional: CB_ROLE_OWN by default. */
    enum cb_role role;
};

#ifdef __cplusplus
}
#endif
#endif
