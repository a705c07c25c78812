/* CB_SOFTMAX. Tasks partition the pixels. */
#include "kernels/driver/operators/operator.h"

static bool prepare_softmax(struct program *program, struct step *step, const struct selector *)
{
    reserve_scratch(program, ((size_t)step->op->input.c + SCRATCH_SLACK_FLOATS) * sizeof(float));
    return true;
}

static struct partition get_softmax_partition(const struct program *, const struct step *step,
                                              enum partition_kind kind)
{
    return kind == PARTITION_PIXELS ? make_partition(1, count_pixels(step->op->output), 1)
                                    : (struct partition){};
}

static struct region get_softmax_input_region(const struct step *, int, struct region region)
{
    return region;
}

static void run_softmax(const struct program *program, const struct step *step,
                        const struct task *task)
{
    struct range pixels = task->region.pixels;
    struct softmax_call call = {
        .rows = get_range_size(pixels),
        .columns = (size_t)step->op->input.c,
        .input = get_input_pixel(program, step, pixels.first),
        .output = get_output_pixel(program, step, pixels.first),
        .input_stride = get_input_stride(program, step, 0),
        .output_stride = get_output_stride(program, step),
        .scratch = task->scratch,
    };
    step->kernel->run_softmax(&call);
}

const struct operator_functions softmax_operator = {
    .select_kernel = select_operator_kernel,
    .prepare = prepare_softmax,
    .get_partition = get_softmax_partition,
    .get_input_region = get_softmax_input_region,
    .run = run_softmax,
};
