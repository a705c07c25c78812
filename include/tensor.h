/* Sizes and operator traits that follow from the descriptors in convbench.h. */
#ifndef TENSOR_H
#define TENSOR_H

#include "convbench.h"

#include <assert.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b)       ((a) < (b) ? (a) : (b))
#define MAX(a, b)       ((a) > (b) ? (a) : (b))

static inline size_t divide_up(size_t value, size_t step)
{
    return (value + step - 1) / step;
}

static inline size_t round_up(size_t value, size_t step)
{
    return divide_up(value, step) * step;
}

static inline bool dtype_is_quantised(enum cb_dtype dtype)
{
    return dtype != CB_F16 && dtype != CB_F32;
}

static inline bool dtype_is_per_channel(enum cb_dtype dtype)
{
    return dtype == CB_U8_PER_CHANNEL || dtype == CB_S8_PER_CHANNEL;
}

/* Of a quantised type's activations. Weights are signed in all but CB_U8. */
static inline bool dtype_is_signed(enum cb_dtype dtype)
{
    return dtype == CB_S8 || dtype == CB_S8_PER_CHANNEL;
}

/* The element type of one operand. An enum cb_dtype combines several of these. */
enum scalar_type { SCALAR_F16, SCALAR_F32, SCALAR_U8, SCALAR_S8, SCALAR_S32 };

static inline size_t get_scalar_bytes(enum scalar_type type)
{
    static const uint8_t sizes[] = {
        [SCALAR_F16] = 2, [SCALAR_F32] = 4, [SCALAR_U8] = 1, [SCALAR_S8] = 1, [SCALAR_S32] = 4,
    };
    return sizes[type];
}

struct operand_types {
    enum scalar_type activation, weight, bias;
};

static inline struct operand_types get_operand_types(enum cb_dtype dtype)
{
    static const struct operand_types types[] = {
        [CB_F16] = {SCALAR_F16, SCALAR_F16, SCALAR_F16},
        [CB_F32] = {SCALAR_F32, SCALAR_F32, SCALAR_F32},
        [CB_U8] = {SCALAR_U8, SCALAR_U8, SCALAR_S32},
        [CB_S8] = {SCALAR_S8, SCALAR_S8, SCALAR_S32},
        [CB_U8_PER_CHANNEL] = {SCALAR_U8, SCALAR_S8, SCALAR_S32},
        [CB_S8_PER_CHANNEL] = {SCALAR_S8, SCALAR_S8, SCALAR_S32},
    };
    return types[dtype];
}

/* Of one activation or weight. */
static inline size_t dtype_bytes(enum cb_dtype dtype)
{
    return get_scalar_bytes(get_operand_types(dtype).activation);
}

static inline size_t dtype_bias_bytes(enum cb_dtype dtype)
{
    return get_scalar_bytes(get_operand_types(dtype).bias);
}

static inline size_t count_elements(struct cb_shape shape)
{
    return (size_t)shape.n * (size_t)shape.h * (size_t)shape.w * (size_t)shape.c;
}

static inline size_t tensor_get_bytes(struct cb_tensor tensor)
{
    return count_elements(tensor.shape) * dtype_bytes(tensor.dtype);
}

static inline bool shapes_are_equal(struct cb_shape a, struct cb_shape b)
{
    return a.n == b.n && a.h == b.h && a.w == b.w && a.c == b.c;
}

static inline int32_t shape_get_size(struct cb_shape shape, enum cb_axis axis)
{
    return (int32_t[]){shape.n, shape.h, shape.w, shape.c}[axis];
}

static inline struct cb_shape shape_from_sizes(const int32_t sizes[CB_AXIS_COUNT])
{
    return (struct cb_shape){sizes[0], sizes[1], sizes[2], sizes[3]};
}

enum op_category {
    OP_OTHER,
    OP_CONVOLUTION, /* has cb_op.conv, weights and a bias */
    OP_ACTIVATION,  /* output[i] = f(input[i]) */
    OP_BINARY,      /* has cb_op.binary */
    OP_MOVEMENT,    /* each output element is an input element or padding */
};

/* The properties of an operator type that every component needs. */
struct op_traits {
    const char *name; /* the "op" of a SPEC or a network file; backends decline with it */
    enum op_category category;
};

static inline const struct op_traits *op_type_get_traits(enum cb_op_type type)
{
    static const struct op_traits traits[] = {
        [CB_CONV] = {"conv", OP_CONVOLUTION},
        [CB_HARDSWISH] = {"hardswish", OP_ACTIVATION},
        [CB_GLOBAL_AVERAGE_POOL] = {"pool"},
        [CB_MULTIPLY] = {"multiply", OP_BINARY},
        [CB_ADD] = {"add", OP_BINARY},
        [CB_MAX_POOL] = {"maxpool"},
        [CB_AVERAGE_POOL] = {"avgpool"},
        [CB_TRANSPOSED_CONV] = {"transposed-conv", OP_CONVOLUTION},
        [CB_CLAMP] = {"clamp", OP_ACTIVATION},
        [CB_LEAKY_RELU] = {"leaky-relu", OP_ACTIVATION},
        [CB_ELU] = {"elu", OP_ACTIVATION},
        [CB_SIGMOID] = {"sigmoid", OP_ACTIVATION},
        [CB_SILU] = {"silu", OP_ACTIVATION},
        [CB_TANH] = {"tanh", OP_ACTIVATION},
        [CB_HARDSIGMOID] = {"hardsigmoid", OP_ACTIVATION},
        [CB_GELU] = {"gelu", OP_ACTIVATION},
        [CB_EXP] = {"exp", OP_ACTIVATION},
        [CB_BROADCAST_ADD] = {"add", OP_BINARY},
        [CB_BROADCAST_MULTIPLY] = {"multiply", OP_BINARY},
        [CB_SUBTRACT] = {"subtract", OP_BINARY},
        [CB_MINIMUM] = {"minimum", OP_BINARY},
        [CB_MAXIMUM] = {"maximum", OP_BINARY},
        [CB_PRELU] = {"prelu", OP_BINARY},
        [CB_SOFTMAX] = {"softmax"},
        [CB_RESIZE_BILINEAR] = {"resize-bilinear"},
        [CB_RESIZE_NEAREST] = {"resize-nearest", OP_MOVEMENT},
        [CB_CONCAT] = {"concat", OP_MOVEMENT},
        [CB_SLICE] = {"slice", OP_MOVEMENT},
        [CB_CHANNEL_SHUFFLE] = {"shuffle", OP_MOVEMENT},
        [CB_PAD] = {"pad", OP_MOVEMENT},
        [CB_DEPTH_TO_SPACE] = {"depth-to-space", OP_MOVEMENT},
        [CB_SPACE_TO_DEPTH] = {"space-to-depth", OP_MOVEMENT},
        [CB_RESHAPE] = {"reshape", OP_MOVEMENT},
        [CB_TRANSPOSE] = {"transpose", OP_MOVEMENT},
    };
    static_assert(COUNT_OF(traits) == CB_OP_TYPE_COUNT, "each operator type needs its traits");
    return &traits[type];
}

static inline enum op_category op_get_category(const struct cb_op *op)
{
    return op_type_get_traits(op->type)->category;
}

static inline bool op_has_constant(const struct cb_op *op)
{
    return op_get_category(op) == OP_BINARY && op->binary.has_constant;
}

/* Whether output[i] reads the first input at index i only, so that it can run in place. */
static inline bool op_is_elementwise(const struct cb_op *op)
{
    return op_get_category(op) == OP_ACTIVATION ||
           (op_get_category(op) == OP_BINARY && shapes_are_equal(op->input, op->output));
}

static inline const char *op_type_get_name(enum cb_op_type type)
{
    return op_type_get_traits(type)->name;
}

/* For a type without an entry in a component's table: `return op_type_decline(op->type, reason)`.
 */
static inline bool op_type_decline(enum cb_op_type type, struct cb_error *reason)
{
    return cb_fail(reason, "operator '%s' is not implemented", op_type_get_name(type));
}

/* A constant operand is no input. */
static inline int op_count_inputs(const struct cb_op *op)
{
    if (op->type == CB_CONCAT)
        return op->concat.input_count;
    return op_get_category(op) == OP_BINARY && !op->binary.has_constant ? 2 : 1;
}

/* The inputs, and the constant operand if there is one. */
static inline int op_count_operands(const struct cb_op *op)
{
    return op_count_inputs(op) + op_has_constant(op);
}

static inline struct cb_shape op_get_input_shape(const struct cb_op *op, int input)
{
    return op->input_shapes[input];
}

/* Sets the type of every operand and of the output. */
static inline void op_set_dtype(struct cb_op *op, enum cb_dtype dtype)
{
    for (int input = 0; input < op_count_operands(op); input++)
        op->input_dtypes[input] = dtype;
    op->output_dtype = dtype;
}

/* For a backend without mixed types: declines a graph with a tensor that is not of graph->dtype. */
static inline bool graph_check_uniform_dtype(const struct cb_graph *graph, struct cb_error *reason)
{
    for (size_t i = 0; i < graph->op_count; i++) {
        const struct cb_op *op = graph->ops[i];
        bool is_uniform = op->output_dtype == graph->dtype;
        for (int input = 0; input < op_count_inputs(op); input++)
            is_uniform &= op->input_dtypes[input] == graph->dtype;
        if (!is_uniform)
            return cb_fail(reason,
                           "operator %zu ('%s') has a tensor whose type differs from the graph's",
                           i, op_type_get_name(op->type));
    }
    return true;
}

/* Weights per output channel; 0 unless `op` is a convolution, transposed or not. */
static inline size_t op_get_depth(const struct cb_op *op)
{
    if (op_get_category(op) != OP_CONVOLUTION)
        return 0;
    return (size_t)op->conv.kernel_h * (size_t)op->conv.kernel_w *
           (size_t)(op->input.c / op->conv.groups);
}

/* The elements of cb_op.weights. */
static inline size_t op_count_weights(const struct cb_op *op)
{
    if (op_has_constant(op))
        return count_elements(op->input_shapes[1]);
    return op_get_depth(op) * (size_t)op->output.c;
}

static inline uint64_t op_count_macs(const struct cb_op *op)
{
    struct cb_shape pixels = op->type == CB_TRANSPOSED_CONV ? op->input : op->output;
    pixels.c = op->output.c;
    return (uint64_t)op_get_depth(op) * count_elements(pixels);
}

#endif
