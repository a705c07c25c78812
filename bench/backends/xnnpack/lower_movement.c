/* The rules that express data movement as reshapes, slices, concatenations, padding and transposes.
 */
#include "bench/backends/xnnpack/capabilities.h"
#include "bench/backends/xnnpack/lowering.h"
#include "tensor.h"

/* NOLINTBEGIN(misc-no-recursion): each rule yields simpler operators, so the depth is bounded. */

static struct cb_shape replace_size(struct cb_shape shape, enum cb_axis axis, int32_t size)
{
    int32_t sizes[] = {shape.n, shape.h, shape.w, shape.c};
    sizes[axis] = size;
    return shape_from_sizes(sizes);
}

static struct operand add_reshape(struct lowering *lowering, struct operand input,
                                  struct cb_shape shape)
{
    return shapes_are_equal(input.tensor.shape, shape)
               ? input
               : lower_op(lowering, op_create(CB_RESHAPE, input, shape));
}

static struct operand add_range(struct lowering *lowering, struct operand input, enum cb_axis axis,
                                int32_t begin, int32_t count)
{
    struct cb_op op = op_create(CB_SLICE, input, replace_size(input.tensor.shape, axis, count));
    op.slice = (struct cb_slice){.step = {1, 1, 1, 1}};
    op.slice.begin[axis] = begin;
    return shapes_are_equal(op.input, op.output) ? input : lower_op(lowering, op);
}

static struct operand add_zero_padding(struct lowering *lowering, struct operand input,
                                       struct cb_pad pad)
{
    int32_t sizes[CB_AXIS_COUNT];
    for (enum cb_axis axis = 0; axis < CB_AXIS_COUNT; axis++)
        sizes[axis] = pad.before[axis] + shape_get_size(input.tensor.shape, axis) + pad.after[axis];
    struct cb_op op = op_create(CB_PAD, input, shape_from_sizes(sizes));
    op.pad = pad;
    return shapes_are_equal(op.input, op.output) ? input : lower_op(lowering, op);
}

/* Collects the parts of a concatenation, and joins them whenever one operator is full. */
struct concatenation {
    struct lowering *lowering;
    enum cb_axis axis;
    int count;
    struct operand parts[CB_MAX_INPUTS];
};

static struct operand join_parts(const struct concatenation *list)
{
    if (list->count == 1)
        return list->parts[0];
    struct cb_op op = op_create(CB_CONCAT, list->parts[0], (struct cb_shape){});
    op.concat = (struct cb_concat){list->axis, list->count};
    int32_t size = 0;
    for (int i = 0; i < list->count; i++) {
        op_set_input(&op, i, list->parts[i]);
        size += shape_get_size(list->parts[i].tensor.shape, list->axis);
    }
    op.output = replace_size(op.input, list->axis, size);
    return lower_op(list->lowering, op);
}

static void add_part(struct concatenation *list, struct operand part)
{
    if (list->count == XNNPACK_MAX_CONCAT_INPUTS) {
        list->parts[0] = join_parts(list);
        list->count = 1;
    }
    list->parts[list->count++] = part;
}

static struct operand rewrite_concat(struct lowering *lowering, const struct cb_op *op)
{
    struct concatenation list = {lowering, op->concat.axis};
    for (int i = 0; i < op->concat.input_count; i++)
        add_part(&list, op_get_input(op, i));
    return join_parts(&list);
}

/* Splits `axis` into `count` groups: the result is [outer axes, count, group, inner axes]. */
static struct operand split_axis(struct lowering *lowering, struct operand input, enum cb_axis axis,
                                 int32_t count)
{
    struct cb_shape shape = {1, count, shape_get_size(input.tensor.shape, axis) / count, 1};
    for (enum cb_axis other = 0; other < CB_AXIS_COUNT; other++)
        if (other != axis)
            *(other < axis ? &shape.n : &shape.c) *= shape_get_size(input.tensor.shape, other);
    return add_reshape(lowering, input, shape);
}

static struct operand rewrite_slice(struct lowering *lowering, const struct cb_op *op)
{
    struct operand value = op_get_input(op, 0);
    for (enum cb_axis axis = 0; axis < CB_AXIS_COUNT; axis++) {
        int32_t size = shape_get_size(op->input, axis), count = shape_get_size(op->output, axis);
        int32_t begin = op->slice.begin[axis], step = count > 1 ? op->slice.step[axis] : 1;
        struct cb_shape shape = replace_size(value.tensor.shape, axis, count);
        /* Take element `phase` from each of `count` whole groups of `step`. */
        int32_t phase = MIN(begin, step - 1), first = begin - phase;
        struct cb_pad pad = {};
        pad.after[axis] = MAX(first + count * step - size, 0);
        value =
            add_range(lowering, add_zero_padding(lowering, value, pad), axis, first, count * step);
        if (step > 1)
            value = add_reshape(
                lowering,
                add_range(lowering, split_axis(lowering, value, axis, count), CB_AXIS_W, phase, 1),
                shape);
    }
    return value;
}

/* For the modes that copy from the input. */
static struct operand rewrite_pad(struct lowering *lowering, const struct cb_op *op)
{
    struct operand value = op_get_input(op, 0);
    int32_t direction = op->pad.mode == CB_PAD_REFLECT;
    for (enum cb_axis axis = 0; axis < CB_AXIS_COUNT; axis++) {
        struct concatenation list = {lowering, axis};
        int32_t last = shape_get_size(op->input, axis) - 1;
        for (int32_t i = op->pad.before[axis]; i > 0; i--)
            add_part(&list, add_range(lowering, value, axis, direction * i, 1));
        add_part(&list, value);
        for (int32_t i = 1; i <= op->pad.after[axis]; i++)
            add_part(&list, add_range(lowering, value, axis, last - direction * i, 1));
        value = join_parts(&list);
    }
    return value;
}

static struct operand rewrite_shuffle(struct lowering *lowering, const struct cb_op *op)
{
    struct operand groups =
        split_axis(lowering, op_get_input(op, 0), CB_AXIS_C, op->shuffle_groups);
    struct cb_shape shape = groups.tensor.shape;
    struct cb_op transpose =
        op_create(CB_TRANSPOSE, groups, (struct cb_shape){shape.n, shape.w, shape.h, 1});
    transpose.transpose = (struct cb_transpose){{CB_AXIS_N, CB_AXIS_W, CB_AXIS_H, CB_AXIS_C}};
    return add_reshape(lowering, lower_op(lowering, transpose), op->output);
}

/* Whether output index i reads input index i / factor along `axis`. */
static bool repeats_pixels(const struct cb_op *op, enum cb_axis axis)
{
    int32_t in = shape_get_size(op->input, axis), out = shape_get_size(op->output, axis);
    bool rounds_to_nearest =
        op->resize.rounding == CB_ROUND_HALF_UP || op->resize.rounding == CB_ROUND_HALF_DOWN;
    return in == 1 || in == out ||
           (out % in == 0 && ((op->resize.coordinates == CB_HALF_PIXEL && rounds_to_nearest) ||
                              (op->resize.coordinates == CB_ASYMMETRIC &&
                               (op->resize.rounding == CB_ROUND_DOWN ||
                                (op->resize.rounding == CB_ROUND_HALF_DOWN && out == 2 * in)))));
}

static struct operand rewrite_nearest(struct lowering *lowering, const struct cb_op *op)
{
    struct operand value = op_get_input(op, 0);
    for (enum cb_axis axis = CB_AXIS_W; axis > CB_AXIS_N; axis--) {
        int32_t in = shape_get_size(op->input, axis), out = shape_get_size(op->output, axis);
        struct cb_shape shape = replace_size(value.tensor.shape, axis, out);
        struct concatenation list = {lowering, CB_AXIS_W};
        struct operand pixels = split_axis(lowering, value, axis, in);
        for (int32_t i = 0; i < out / in; i++)
            add_part(&list, pixels);
        value = add_reshape(lowering, join_parts(&list), shape);
    }
    return value;
}

static struct operand rewrite_pool(struct lowering *lowering, const struct cb_op *op)
{
    const struct cb_conv *window = &op->conv;
    struct cb_op result = *op;
    if (window->kernel_h * window->kernel_w == 1) {
        result.type = CB_SLICE;
        result.slice = (struct cb_slice){.step = {1, window->stride_h, window->stride_w, 1}};
        return lower_op(lowering, result);
    }
    struct cb_pad pad = {{0, window->pad_top, window->pad_left},
                         {0, window->pad_bottom, window->pad_right}};
    op_set_input(&result, 0, add_zero_padding(lowering, op_get_input(op, 0), pad));
    result.conv.pad_top = result.conv.pad_right = result.conv.pad_bottom = result.conv.pad_left = 0;
    result.average_pool.counts_padding = false;
    return lower_op(lowering, result);
}

bool rewrite_movement(struct lowering *lowering, const struct cb_op *op, struct operand *result)
{
    bool is_pool = op->type == CB_MAX_POOL || op->type == CB_AVERAGE_POOL;
    bool is_block = op->type == CB_DEPTH_TO_SPACE || op->type == CB_SPACE_TO_DEPTH;
    if ((op->type == CB_CLAMP && !op_has_clamp(op)) || (is_block && op->block.size == 1) ||
        (op->type == CB_CHANNEL_SHUFFLE && op->shuffle_groups == 1))
        *result = op_get_input(op, 0);
    else if (op->type == CB_CONCAT)
        *result = rewrite_concat(lowering, op);
    else if (op->type == CB_SLICE)
        *result = rewrite_slice(lowering, op);
    else if (op->type == CB_PAD)
        *result = rewrite_pad(lowering, op);
    else if (op->type == CB_CHANNEL_SHUFFLE && XNNPACK_RESHAPES)
        *result = rewrite_shuffle(lowering, op);
    else if (op->type == CB_RESIZE_NEAREST && repeats_pixels(op, CB_AXIS_H) &&
             repeats_pixels(op, CB_AXIS_W))
        *result = rewrite_nearest(lowering, op);
    else if (is_pool &&
             (op->conv.kernel_h * op->conv.kernel_w == 1 || op->average_pool.counts_padding))
        *result = rewrite_pool(lowering, op);
    else
        return false;
    return true;
}

/* NOLINTEND(misc-no-recursion) */
