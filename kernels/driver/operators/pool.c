/* CB_MAX_POOL and CB_AVERAGE_POOL. Tasks partition the output rows of the whole batch. */
#include <math.h>

#include "kernels/driver/operators/operator.h"

/* A lower bound of the values of `tensor`. */
static float get_lower_bound(const struct program *program, size_t tensor)
{
    if (tensor < FIRST_OP_TENSOR)
        return -INFINITY;
    const struct cb_op *op = &program->ops[tensor - FIRST_OP_TENSOR];
    bool has_clamp = op_get_category(op) == OP_CONVOLUTION || op->type == CB_CLAMP ||
                     op->type == CB_BROADCAST_ADD;
    return has_clamp ? op->min : -INFINITY;
}

/* Padding that is no greater than any input, such as zeros after a ReLU, changes no maximum, unless
 * it fills a window. */
static void fuse_max_pool(struct program *program, struct step *step, const struct selector *)
{
    struct step *pad = find_spatial_padding(program, step);
    if (!pad || pad->op->pad.value > get_lower_bound(program, pad->inputs[0]))
        return;
    struct cb_conv window = get_padded_window(step, pad);
    if (MAX(window.pad_top, window.pad_bottom) < window.kernel_h &&
        MAX(window.pad_left, window.pad_right) < window.kernel_w)
        absorb_padding(program, step, pad);
}

static void fuse_average_pool(struct program *program, struct step *step, const struct selector *)
{
    struct step *pad = find_spatial_padding(program, step);
    const struct cb_conv *window = &step->op->conv;
    bool is_padded = window->pad_top || window->pad_right || window->pad_bottom || window->pad_left;
    if (pad && pad->op->pad.value == 0 && (!is_padded || step->op->average_pool.counts_padding))
        absorb_padding(program, step, pad)->average_pool.counts_padding = true;
}

static struct region get_pool_input_region(const struct step *step, int, struct region region)
{
    return (struct region){map_output_rows(step->op, region.pixels, get_window_rows),
                           region.channels};
}

static void run_pool(const struct program *program, const struct step *step,
                     const struct task *task)
{
    const struct cb_op *op = step->op;
    struct conv_axis y = get_y_axis(op), x = get_x_axis(op);
    size_t height = (size_t)op->output.h, width = (size_t)op->output.w;
    size_t input_stride = get_input_stride(program, step, 0),
           output_stride = get_output_stride(program, step);
    size_t first_row, first_column;
    struct window_call call = {
        .x = get_phase_axis(&x, (struct range){0, width}, input_stride, output_stride,
                            &first_column),
        .channels = (size_t)op->input.c,
    };
    struct range rows = get_output_rows(step, task);
    for (; rows.first < rows.end; rows.first += call.y.output_size) {
        size_t image = rows.first / height, top = image * height;
        struct range image_rows = {rows.first - top, MIN(rows.end - top, height)};
        call.y = get_phase_axis(&y, image_rows, (size_t)op->input.w * input_stride,
                                width * output_stride, &first_row);
        size_t input_row = image * (size_t)op->input.h + (call.y.input_size ? first_row : 0);
        call.input = get_input_pixel(program, step, input_row * (size_t)op->input.w + first_column);
        call.output = get_output_pixel(program, step, rows.first * width);
        step->kernel->run_pool(&call, op);
    }
}

const struct operator_functions max_pool_operator = {
    .select_kernel = select_operator_kernel,
    .fuse = fuse_max_pool,
    .get_partition = get_row_partition,
    .get_input_region = get_pool_input_region,
    .run = run_pool,
};

const struct operator_functions average_pool_operator = {
    .select_kernel = select_operator_kernel,
    .fuse = fuse_average_pool,
    .get_partition = get_row_partition,
    .get_input_region = get_pool_input_region,
    .run = run_pool,
};
