/* The operators that move elements, each as copies between strided views. */
#include <string.h>

#include "bench/verify/operator_table.h"
#include "tensor.h"

enum { MAX_RANK = 6 };

/* Nested loops, outermost first. Steps are in elements. */
struct loop {
    ptrdiff_t count, from_step, to_step;
};

/* NOLINTNEXTLINE(misc-no-recursion): `rank` is at most MAX_RANK. */
static void copy_strided(const double *from, double *to, const struct loop *loops, size_t rank)
{
    for (ptrdiff_t i = 0; i < loops->count; i++) {
        if (rank == 1)
            to[i * loops->to_step] = from[i * loops->from_step];
        else
            copy_strided(from + i * loops->from_step, to + i * loops->to_step, loops + 1, rank - 1);
    }
}

static ptrdiff_t get_stride(struct cb_shape shape, enum cb_axis axis)
{
    ptrdiff_t stride = 1;
    for (enum cb_axis inner = axis + 1; inner < CB_AXIS_COUNT; inner++)
        stride *= shape_get_size(shape, inner);
    return stride;
}

static bool clear_magnitudes(const struct oracle_task *task)
{
    if (task->magnitudes)
        memset(task->magnitudes, 0, count_elements(task->op->output) * sizeof *task->magnitudes);
    return true;
}

/* Views the input as an array of `sizes`, and writes it with its axes in the order `axes`. */
static bool permute(const struct oracle_task *task, const ptrdiff_t *sizes, const size_t *axes,
                    size_t rank)
{
    ptrdiff_t from_steps[MAX_RANK], from_step = 1, to_step = 1;
    struct loop loops[MAX_RANK];
    for (size_t i = rank; i-- > 0; from_step *= sizes[i])
        from_steps[i] = from_step;
    for (size_t i = rank; i-- > 0; to_step *= sizes[axes[i]])
        loops[i] = (struct loop){sizes[axes[i]], from_steps[axes[i]], to_step};
    copy_strided(task->inputs[0], task->values, loops, rank);
    return clear_magnitudes(task);
}

static bool compute_reshape(const struct oracle_task *task, struct cb_error *)
{
    return permute(task, (ptrdiff_t[]){(ptrdiff_t)count_elements(task->op->input)}, (size_t[]){0},
                   1);
}

static bool compute_transpose(const struct oracle_task *task, struct cb_error *)
{
    struct cb_shape in = task->op->input;
    const enum cb_axis *axes = task->op->transpose.axes;
    return permute(task, (ptrdiff_t[]){in.n, in.h, in.w, in.c},
                   (size_t[]){axes[0], axes[1], axes[2], axes[3]}, 4);
}

static bool compute_channel_shuffle(const struct oracle_task *task, struct cb_error *)
{
    struct cb_shape in = task->op->input;
    ptrdiff_t groups = task->op->shuffle_groups;
    return permute(task, (ptrdiff_t[]){(ptrdiff_t)in.n * in.h * in.w, groups, in.c / groups},
                   (size_t[]){0, 2, 1}, 3);
}

/* Either direction swaps the columns of blocks with the rows in a block. */
static bool compute_block(const struct oracle_task *task, struct cb_error *)
{
    const struct cb_op *op = task->op;
    bool is_to_space = op->type == CB_DEPTH_TO_SPACE;
    struct cb_shape deep = is_to_space ? op->input : op->output;
    ptrdiff_t size = op->block.size;
    ptrdiff_t sizes[] = {(ptrdiff_t)deep.n * deep.h, is_to_space ? deep.w : size,
                         is_to_space ? size : deep.w, deep.c / size};
    return permute(task, sizes, (size_t[]){0, 2, 1, 3}, 4);
}

static bool compute_slice(const struct oracle_task *task, struct cb_error *)
{
    const struct cb_op *op = task->op;
    const double *from = task->inputs[0];
    struct loop loops[CB_AXIS_COUNT];
    for (enum cb_axis axis = 0; axis < CB_AXIS_COUNT; axis++) {
        ptrdiff_t stride = get_stride(op->input, axis);
        from += op->slice.begin[axis] * stride;
        loops[axis] = (struct loop){shape_get_size(op->output, axis), op->slice.step[axis] * stride,
                                    get_stride(op->output, axis)};
    }
    copy_strided(from, task->values, loops, CB_AXIS_COUNT);
    return clear_magnitudes(task);
}

/* Copies input `input` to the part of the output that starts at `to`. */
static void insert_input(const struct oracle_task *task, int input, double *to)
{
    struct cb_shape shape = task->op->input_shapes[input];
    struct loop loops[CB_AXIS_COUNT];
    for (enum cb_axis axis = 0; axis < CB_AXIS_COUNT; axis++)
        loops[axis] = (struct loop){shape_get_size(shape, axis), get_stride(shape, axis),
                                    get_stride(task->op->output, axis)};
    copy_strided(task->inputs[input], to, loops, CB_AXIS_COUNT);
}

static bool compute_concat(const struct oracle_task *task, struct cb_error *)
{
    const struct cb_op *op = task->op;
    double *to = task->values;
    for (int input = 0; input < op->concat.input_count; input++) {
        insert_input(task, input, to);
        to += shape_get_size(op->input_shapes[input], op->concat.axis) *
              get_stride(op->output, op->concat.axis);
    }
    return clear_magnitudes(task);
}

/* Fills the `count` slices of the output that follow slice `edge` of `axis` in `direction`, +1 or
 * -1. */
static void extend_edge(const struct oracle_task *task, enum cb_axis axis, ptrdiff_t edge,
                        ptrdiff_t direction, ptrdiff_t count)
{
    struct cb_shape shape = task->op->output;
    ptrdiff_t stride = get_stride(shape, axis), outer_stride = stride * shape_get_size(shape, axis);
    ptrdiff_t to_step = direction * stride,
              from_step = task->op->pad.mode == CB_PAD_REFLECT ? -to_step : 0;
    struct loop loops[] = {
        {(ptrdiff_t)count_elements(shape) / outer_stride, outer_stride, outer_stride},
        {count + 1, from_step, to_step},
        {stride, 1, 1}};
    copy_strided(task->values + edge * stride, task->values + edge * stride, loops,
                 COUNT_OF(loops));
}

static bool compute_pad(const struct oracle_task *task, struct cb_error *)
{
    const struct cb_op *op = task->op;
    double *interior = task->values;
    for (size_t i = 0; i < count_elements(op->output); i++)
        task->values[i] = op->pad.value;
    for (enum cb_axis axis = 0; axis < CB_AXIS_COUNT; axis++)
        interior += op->pad.before[axis] * get_stride(op->output, axis);
    insert_input(task, 0, interior);
    for (enum cb_axis axis = 0; op->pad.mode != CB_PAD_CONSTANT && axis < CB_AXIS_COUNT; axis++) {
        ptrdiff_t first = op->pad.before[axis];
        extend_edge(task, axis, first, -1, first);
        extend_edge(task, axis, first + shape_get_size(op->input, axis) - 1, 1,
                    op->pad.after[axis]);
    }
    return clear_magnitudes(task);
}

static struct rounding_model get_no_rounding(const struct cb_op *)
{
    return (struct rounding_model){};
}

const struct operator_rules block_rules = {compute_block, get_no_rounding};
const struct operator_rules channel_shuffle_rules = {compute_channel_shuffle, get_no_rounding};
const struct operator_rules concat_rules = {compute_concat, get_no_rounding};
const struct operator_rules pad_rules = {compute_pad, get_no_rounding};
const struct operator_rules reshape_rules = {compute_reshape, get_no_rounding};
const struct operator_rules slice_rules = {compute_slice, get_no_rounding};
const struct operator_rules transpose_rules = {compute_transpose, get_no_rounding};
