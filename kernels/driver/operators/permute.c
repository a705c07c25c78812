/* The operators whose output is a permutation of their input. Each is one strided copy. */
#include "kernels/driver/copy.h"
#include "kernels/driver/operators/operator.h"
#include "kernels/driver/views.h"

static void require_dense_tensors(struct program *program, const struct step *step)
{
    program->tensors[step->inputs[0]].requires_dense = true;
    program->tensors[step->output].requires_dense = true;
}

static void run_reshape(const struct program *program, const struct step *step,
                        const struct task *task)
{
    struct copy copy = {get_step_input(program, step, 0),
                        get_step_output(program, step),
                        {{count_elements(step->op->input), 1, 1}}};
    run_copy_task(program, step, copy, task);
}

/* A transposition that moves only axes of size 1 is a reshape. */
static bool create_transpose_alias(struct program *program, const struct step *step)
{
    enum cb_axis previous = CB_AXIS_N;
    for (enum cb_axis axis = 0; axis < CB_AXIS_COUNT; axis++) {
        if (shape_get_size(step->op->output, axis) == 1)
            continue;
        if (step->op->transpose.axes[axis] < previous)
            return false;
        previous = step->op->transpose.axes[axis];
    }
    return create_alias(program, step);
}

static void run_transpose(const struct program *program, const struct step *step,
                          const struct task *task)
{
    struct copy identity = init_copy(program, step, 0, step->op->output), copy = identity;
    for (enum cb_axis axis = 0; axis < CB_AXIS_COUNT; axis++)
        copy.axes[axis].src_stride = identity.axes[step->op->transpose.axes[axis]].src_stride;
    run_copy_task(program, step, copy, task);
}

static void run_shuffle(const struct program *program, const struct step *step,
                        const struct task *task)
{
    ptrdiff_t groups = step->op->shuffle_groups, group_channels = step->op->input.c / groups;
    struct copy copy = init_copy(program, step, 0, step->op->output);
    copy.axes[CB_AXIS_C] = (struct copy_axis){(size_t)groups, group_channels, 1};
    copy.axes[CB_AXIS_COUNT] = (struct copy_axis){(size_t)group_channels, 1, groups};
    run_copy_task(program, step, copy, task);
}

/* CB_DEPTH_TO_SPACE and its inverse. The `deep` tensor is the one with more channels. */
static void run_block_permutation(const struct program *program, const struct step *step,
                                  const struct task *task)
{
    bool is_inverse = step->op->type == CB_SPACE_TO_DEPTH;
    struct cb_shape deep = is_inverse ? step->op->output : step->op->input;
    ptrdiff_t strides[] = {(ptrdiff_t)get_input_stride(program, step, 0),
                           (ptrdiff_t)get_output_stride(program, step)};
    ptrdiff_t deep_stride = strides[is_inverse], stride = strides[!is_inverse];
    ptrdiff_t size = step->op->block.size, channels = deep.c / (size * size),
              row_stride = deep.w * size * stride;
    struct copy copy = {
        get_step_input(program, step, 0),
        get_step_output(program, step),
        {
            {(size_t)deep.n * (size_t)deep.h, deep.w * deep_stride, size * row_stride},
            {(size_t)size, size * channels, row_stride},
            {(size_t)deep.w, deep_stride, size * stride},
            {(size_t)size, channels, stride},
            {(size_t)channels, 1, 1},
        },
    };
    for (struct copy_axis *axis = copy.axes; is_inverse && axis < copy.axes + MAX_COPY_RANK; axis++)
        *axis = (struct copy_axis){axis->size, axis->dst_stride, axis->src_stride};
    run_copy_task(program, step, copy, task);
}

const struct operator_functions reshape_operator = {
    .select_kernel = select_operator_kernel,
    .require_dense_tensors = require_dense_tensors,
    .create_views = create_alias,
    .get_partition = get_copy_partition,
    .get_input_region = get_copy_input_region,
    .run = run_reshape,
};

const struct operator_functions transpose_operator = {
    .select_kernel = select_operator_kernel,
    .create_views = create_transpose_alias,
    .get_partition = get_copy_partition,
    .get_input_region = get_copy_input_region,
    .run = run_transpose,
};

const struct operator_functions shuffle_operator = {
    .select_kernel = select_operator_kernel,
    .get_partition = get_copy_partition,
    .get_input_region = get_copy_input_region,
    .run = run_shuffle,
};

const struct operator_functions block_operator = {
    .select_kernel = select_operator_kernel,
    .get_partition = get_copy_partition,
    .get_input_region = get_copy_input_region,
    .run = run_block_permutation,
};
