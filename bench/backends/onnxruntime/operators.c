#include "bench/backends/onnxruntime/operators.h"

#include <stdlib.h>

static const char *get_op_type(const struct cb_op *op);

/* The order of the largest input; NCHW if one of that size has it. */
static struct axis_order choose_order(const struct exporter *exporter, const struct cb_op *op)
{
    struct value chosen = get_stored_input(exporter, op, 0);
    for (int i = 1; i < op_count_inputs(op); i++) {
        struct value input = get_stored_input(exporter, op, i);
        size_t size = count_elements(input.shape), chosen_size = count_elements(chosen.shape);
        if (size > chosen_size ||
            (size == chosen_size && orders_are_equal(input.order, nchw_order)))
            chosen = input;
    }
    return chosen.order;
}

/* Also the whole of CB_CLAMP, whose limits the epilogue applies. */
static struct value export_identity(struct exporter *exporter, const struct cb_op *op)
{
    return dequantise_operand(exporter, op, 0, get_stored_input(exporter, op, 0));
}

static struct value export_activation(struct exporter *exporter, const struct cb_op *op)
{
    struct value value = export_identity(exporter, op);
    value.id = ONNX_ADD_NODE(&exporter->model, get_op_type(op), value.id);
    if (op->type == CB_LEAKY_RELU || op->type == CB_ELU || op->type == CB_HARDSIGMOID)
        onnx_set_float(&exporter->model, "alpha", op->activation.alpha);
    if (op->type == CB_HARDSIGMOID)
        onnx_set_float(&exporter->model, "beta", op->activation.beta);
    return value;
}

static struct value export_silu(struct exporter *exporter, const struct cb_op *op)
{
    struct value value = export_identity(exporter, op);
    int gate = ONNX_ADD_NODE(&exporter->model, "Sigmoid", value.id);
    value.id = ONNX_ADD_NODE(&exporter->model, "Mul", value.id, gate);
    return value;
}

static struct value export_binary(struct exporter *exporter, const struct cb_op *op)
{
    struct onnx_model *model = &exporter->model;
    struct axis_order order = choose_order(exporter, op);
    int first = op_has_constant(op) && op->binary.is_reversed;
    int a = add_operand(exporter, op, first, order), b = add_operand(exporter, op, !first, order);
    /* PRelu broadcasts only its slope. */
    if (op->type == CB_PRELU && !shapes_are_equal(op->input_shapes[first], op->output))
        a = ONNX_ADD_NODE(model, "Expand", a,
                          onnx_add_ints(model, order_permute_shape(order, op->output)));
    return make_value(ONNX_ADD_NODE(model, get_op_type(op), a, b), op->output, order);
}

/* A global pool, or an operator on blocks. */
static struct value export_on_nchw(struct exporter *exporter, const struct cb_op *op)
{
    int input = add_operand(exporter, op, 0, nchw_order);
    int id = ONNX_ADD_NODE(&exporter->model, get_op_type(op), input);
    if (op->type != CB_GLOBAL_AVERAGE_POOL)
        onnx_set_int(&exporter->model, "blocksize", op->block.size);
    return make_value(id, op->output, nchw_order);
}

/* A softmax or a concatenation. */
static struct value export_along_axis(struct exporter *exporter, const struct cb_op *op)
{
    struct axis_order order = choose_order(exporter, op);
    int inputs[CB_MAX_INPUTS];
    for (int i = 0; i < op_count_inputs(op); i++)
        inputs[i] = add_operand(exporter, op, i, order);
    int id = onnx_add_node(&exporter->model, get_op_type(op), (size_t)op_count_inputs(op), inputs);
    onnx_set_int(&exporter->model, "axis",
                 order_find_axis(order, op->type == CB_CONCAT ? op->concat.axis : CB_AXIS_C));
    return make_value(id, op->output, order);
}

/* Sets `indices` to the input index of each of a nearest resize's `out` elements along an axis.
 * Returns whether an FP32 scale factor could select another one. */
static bool get_nearest_indices(struct cb_resize resize, int64_t in, int64_t out, int64_t *indices)
{
    bool has_tie = false;
    for (int64_t i = 0; i < out; i++) {
        /* The coordinate is numerator / (2 * half). */
        bool is_aligned = resize.coordinates == CB_ALIGN_CORNERS;
        int64_t half = is_aligned ? MAX(out - 1, 1) : out, numerator = 2 * i * (in - is_aligned);
        if (resize.coordinates == CB_HALF_PIXEL)
            numerator += in - out;
        bool rounds_up = resize.rounding == CB_ROUND_UP || resize.rounding == CB_ROUND_HALF_DOWN;
        numerator += resize.rounding == CB_ROUND_HALF_UP     ? half
                     : resize.rounding == CB_ROUND_HALF_DOWN ? -half
                                                             : 0;
        has_tie |= (i > 0 || resize.coordinates == CB_HALF_PIXEL) && numerator % (2 * half) == 0;
        int64_t index = MAX(numerator + (rounds_up ? 2 * half - 1 : 0), 0) / (2 * half);
        indices[i] = MIN(index, in - 1);
    }
    return has_tie && (double)((float)out / (float)in) * (double)in != (double)out;
}

/* Resize computes coordinates in FP32, so it may round a tie the wrong way. Returns a pair of
 * Gather nodes if `op` has such a tie, and otherwise 0. */
static int add_exact_gather(struct exporter *exporter, const struct cb_op *op, int id,
                            struct axis_order order)
{
    struct onnx_model *model = &exporter->model;
    int64_t *rows = calloc((size_t)op->output.h + (size_t)op->output.w, sizeof *rows);
    if (!rows) {
        model->writer.has_failed = true;
        return 0;
    }
    int64_t *columns = rows + op->output.h;
    bool is_needed = get_nearest_indices(op->resize, op->input.h, op->output.h, rows);
    is_needed |= get_nearest_indices(op->resize, op->input.w, op->output.w, columns);
    for (enum cb_axis axis = CB_AXIS_H; is_needed && axis <= CB_AXIS_W; axis++) {
        int indices =
            onnx_add_constant(model, ONNX_INT64, ONNX_INTS(shape_get_size(op->output, axis)),
                              axis == CB_AXIS_H ? rows : columns);
        id = ONNX_ADD_NODE(model, "Gather", id, indices);
        onnx_set_int(model, "axis", order_find_axis(order, axis));
    }
    free(rows);
    return is_needed ? id : 0;
}

static struct value export_resize(struct exporter *exporter, const struct cb_op *op)
{
    static const char *const coordinate_modes[] = {[CB_HALF_PIXEL] = "half_pixel",
                                                   [CB_ALIGN_CORNERS] = "align_corners",
                                                   [CB_ASYMMETRIC] = "asymmetric"};
    static const char *const nearest_modes[] = {[CB_ROUND_HALF_UP] = "round_prefer_ceil",
                                                [CB_ROUND_HALF_DOWN] = "round_prefer_floor",
                                                [CB_ROUND_DOWN] = "floor",
                                                [CB_ROUND_UP] = "ceil"};
    struct onnx_model *model = &exporter->model;
    bool is_nearest = op->type == CB_RESIZE_NEAREST;
    struct axis_order order =
        orders_are_equal(choose_order(exporter, op), nhwc_order) ? nhwc_order : nchw_order;
    int input = add_operand(exporter, op, 0, order);
    int id = is_nearest ? add_exact_gather(exporter, op, input, order) : 0;
    if (!id) {
        int sizes = onnx_add_ints(model, order_permute_shape(order, op->output));
        id = ONNX_ADD_NODE(model, "Resize", input, 0, 0, sizes);
        onnx_set_string(model, "mode", is_nearest ? "nearest" : "linear");
        onnx_set_string(model, "coordinate_transformation_mode",
                        coordinate_modes[op->resize.coordinates]);
        if (is_nearest)
            onnx_set_string(model, "nearest_mode", nearest_modes[op->resize.rounding]);
    }
    return make_value(id, op->output, order);
}

static struct value export_slice(struct exporter *exporter, const struct cb_op *op)
{
    struct onnx_model *model = &exporter->model;
    struct axis_order order = choose_order(exporter, op);
    int32_t ends[CB_AXIS_COUNT];
    for (enum cb_axis axis = CB_AXIS_N; axis < CB_AXIS_COUNT; axis++)
        ends[axis] = op->slice.begin[axis] +
                     (shape_get_size(op->output, axis) - 1) * op->slice.step[axis] + 1;
    int inputs[5];
    inputs[0] = add_operand(exporter, op, 0, order);
    inputs[1] = onnx_add_ints(model, order_permute(order, op->slice.begin));
    inputs[2] = onnx_add_ints(model, order_permute(order, ends));
    inputs[3] = onnx_add_ints(model, ONNX_INTS(0, 1, 2, 3));
    inputs[4] = onnx_add_ints(model, order_permute(order, op->slice.step));
    return make_value(onnx_add_node(model, "Slice", COUNT_OF(inputs), inputs), op->output, order);
}

static struct value export_channel_shuffle(struct exporter *exporter, const struct cb_op *op)
{
    struct value value = get_stored_input(exporter, op, 0);
    struct onnx_ints sizes = order_permute_shape(value.order, value.shape);
    int channel_index = order_find_axis(value.order, CB_AXIS_C);
    int64_t outer = 1, inner = 1, groups = op->shuffle_groups, group_size = op->input.c / groups;
    for (int i = 0; i < CB_AXIS_COUNT; i++)
        if (i != channel_index)
            *(i < channel_index ? &outer : &inner) *= sizes.values[i];
    value = reshape_value(exporter, value, ONNX_INTS(outer, groups, group_size, inner));
    value = dequantise_operand(exporter, op, 0, value);
    value.id = ONNX_ADD_NODE(&exporter->model, "Transpose", value.id);
    onnx_set_ints(&exporter->model, "perm", ONNX_INTS(0, 2, 1, 3));
    value.onnx_shape = ONNX_INTS(outer, group_size, groups, inner);
    return value;
}

static struct value export_pad(struct exporter *exporter, const struct cb_op *op)
{
    static const char *const modes[] = {
        [CB_PAD_CONSTANT] = "constant", [CB_PAD_REFLECT] = "reflect", [CB_PAD_EDGE] = "edge"};
    struct onnx_model *model = &exporter->model;
    struct axis_order order = choose_order(exporter, op);
    struct onnx_ints pads = order_permute(order, op->pad.before);
    for (size_t i = 0; i < CB_AXIS_COUNT; i++)
        pads.values[pads.count++] = op->pad.after[order.axes[i]];
    int input = add_operand(exporter, op, 0, order);
    int value = add_real_scalar(exporter, op->pad.value);
    int id = ONNX_ADD_NODE(model, "Pad", input, onnx_add_ints(model, pads), value);
    onnx_set_string(model, "mode", modes[op->pad.mode]);
    return make_value(id, op->output, order);
}

/* This and export_transpose only relabel the value. A consumer adds the nodes that it needs. */
static struct value export_reshape(struct exporter *exporter, const struct cb_op *op)
{
    struct value value = reorder_value(exporter, get_stored_input(exporter, op, 0), nhwc_order);
    value.shape = op->output;
    return dequantise_operand(exporter, op, 0, value);
}

static struct value export_transpose(struct exporter *exporter, const struct cb_op *op)
{
    struct value value = export_identity(exporter, op);
    struct axis_order input_order = value.order;
    for (enum cb_axis axis = CB_AXIS_N; axis < CB_AXIS_COUNT; axis++)
        value.order.axes[order_find_axis(input_order, op->transpose.axes[axis])] = axis;
    value.shape = op->output;
    return value;
}

static const struct {
    struct value (*export)(struct exporter *exporter, const struct cb_op *op);
    const char *op_type; /* for the functions that serve several ONNX operators */
} operator_table[CB_OP_TYPE_COUNT] = {
    [CB_CONV] = {export_conv},
    [CB_HARDSWISH] = {export_activation, "HardSwish"},
    [CB_GLOBAL_AVERAGE_POOL] = {export_on_nchw, "GlobalAveragePool"},
    [CB_MULTIPLY] = {export_binary, "Mul"},
    [CB_ADD] = {export_binary, "Add"},
    [CB_MAX_POOL] = {export_window_pool},
    [CB_AVERAGE_POOL] = {export_window_pool},
    [CB_TRANSPOSED_CONV] = {export_transposed_conv},
    [CB_CLAMP] = {export_identity},
    [CB_LEAKY_RELU] = {export_activation, "LeakyRelu"},
    [CB_ELU] = {export_activation, "Elu"},
    [CB_SIGMOID] = {export_activation, "Sigmoid"},
    [CB_SILU] = {export_silu},
    [CB_TANH] = {export_activation, "Tanh"},
    [CB_HARDSIGMOID] = {export_activation, "HardSigmoid"},
    [CB_EXP] = {export_activation, "Exp"},
    [CB_GELU] = {export_activation, "Gelu"},
    [CB_BROADCAST_ADD] = {export_binary, "Add"},
    [CB_BROADCAST_MULTIPLY] = {export_binary, "Mul"},
    [CB_SUBTRACT] = {export_binary, "Sub"},
    [CB_MINIMUM] = {export_binary, "Min"},
    [CB_MAXIMUM] = {export_binary, "Max"},
    [CB_PRELU] = {export_binary, "PRelu"},
    [CB_SOFTMAX] = {export_along_axis, "Softmax"},
    [CB_RESIZE_BILINEAR] = {export_resize},
    [CB_RESIZE_NEAREST] = {export_resize},
    [CB_CONCAT] = {export_along_axis, "Concat"},
    [CB_SLICE] = {export_slice},
    [CB_CHANNEL_SHUFFLE] = {export_channel_shuffle},
    [CB_PAD] = {export_pad},
    [CB_DEPTH_TO_SPACE] = {export_on_nchw, "DepthToSpace"},
    [CB_SPACE_TO_DEPTH] = {export_on_nchw, "SpaceToDepth"},
    [CB_RESHAPE] = {export_reshape},
    [CB_TRANSPOSE] = {export_transpose},
};

static const char *get_op_type(const struct cb_op *op)
{
    return operator_table[op->type].op_type;
}

bool operator_is_supported(enum cb_op_type type)
{
    return operator_table[type].export;
}

struct value export_operator(struct exporter *exporter, const struct cb_op *op)
{
    return operator_table[op->type].export(exporter, op);
}
