/* CB_SLICE. A consecutive range of one axis is a view if its readers accept the strides. */
#include "kernels/driver/copy.h"
#include "kernels/driver/operators/operator.h"
#include "kernels/driver/views.h"

static bool create_output_view(struct program *program, const struct step *step)
{
    const struct cb_op *op = step->op;
    enum cb_axis sliced_axis = CB_AXIS_N;
    size_t sliced_count = 0;
    for (enum cb_axis axis = 0; axis < CB_AXIS_COUNT; axis++) {
        int32_t size = shape_get_size(op->output, axis);
        if (size > 1 && op->slice.step[axis] > 1)
            return false;
        if (size < shape_get_size(op->input, axis)) {
            sliced_axis = axis;
            sliced_count++;
        }
    }
    return sliced_count <= 1 && create_axis_view(program, step->output, step->inputs[0],
                                                 sliced_axis, (size_t)op->slice.begin[sliced_axis]);
}

static void run_slice(const struct program *program, const struct step *step,
                      const struct task *task)
{
    const struct cb_slice *slice = &step->op->slice;
    struct copy copy = init_copy(program, step, 0, step->op->output);
    for (enum cb_axis axis = 0; axis < CB_AXIS_COUNT; axis++) {
        copy.src +=
            slice->begin[axis] * copy.axes[axis].src_stride * (ptrdiff_t)program->element_bytes;
        if (copy.axes[axis].size > 1)
            copy.axes[axis].src_stride *= slice->step[axis];
    }
    run_copy_task(program, step, copy, task);
}

const struct operator_functions slice_operator = {
    .select_kernel = select_operator_kernel,
    .create_views = create_output_view,
    .get_partition = get_copy_partition,
    .get_input_region = get_copy_input_region,
    .run = run_slice,
};
