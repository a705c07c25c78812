/* CB_CONCAT. An input is copied only if its producer cannot write it into the output. */
#include "kernels/driver/copy.h"
#include "kernels/driver/operators/operator.h"
#include "kernels/driver/views.h"

static bool create_input_views(struct program *program, const struct step *step)
{
    const struct cb_concat *concat = &step->op->concat;
    bool all_are_views = true;
    size_t first = 0;
    for (int i = 0; i < concat->input_count; i++) {
        all_are_views &=
            create_axis_view(program, step->inputs[i], step->output, concat->axis, first);
        first += (size_t)shape_get_size(step->op->input_shapes[i], concat->axis);
    }
    return all_are_views;
}

static void run_concat(const struct program *program, const struct step *step,
                       const struct task *task)
{
    const struct cb_concat *concat = &step->op->concat;
    size_t offset = 0;
    for (int i = 0; i < concat->input_count; i++) {
        struct copy copy = init_copy(program, step, i, step->op->input_shapes[i]);
        copy.dst += offset * program->element_bytes;
        offset += copy.axes[concat->axis].size * (size_t)copy.axes[concat->axis].dst_stride;
        run_copy_task(program, step, copy, task);
    }
}

const struct operator_functions concat_operator = {
    .select_kernel = select_operator_kernel,
    .create_views = create_input_views,
    .get_partition = get_copy_partition,
    .get_input_region = get_copy_input_region,
    .run = run_concat,
};
