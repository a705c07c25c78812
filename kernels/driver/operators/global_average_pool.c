/* CB_GLOBAL_AVERAGE_POOL. For any number of threads, a large image takes two steps: the sum of each
 * row, and the mean of those sums. Threads that own rows then exchange only the sums. */
#include "kernels/driver/operators/operator.h"

/* A row of at least this width is several times as large as its sums. */
enum { MIN_SPLIT_HEIGHT = 8, MIN_SPLIT_WIDTH = 12 };

/* By channels, or by whole output pixels. `scale` is the output's elements per channel. */
static struct partition make_reduction_partition(enum partition_kind kind, size_t pixel_count,
                                                 size_t channel_count, size_t scale)
{
    if (kind == PARTITION_CHANNELS)
        return make_partition(1, channel_count * scale, ROW_SUM_CHANNEL_STEP * scale);
    return kind == PARTITION_ROWS ? make_partition(1, pixel_count, 1) : (struct partition){};
}

static struct partition get_image_partition(const struct program *, const struct step *step,
                                            enum partition_kind kind)
{
    return make_reduction_partition(kind, (size_t)step->op->output.n, (size_t)step->op->output.c,
                                    1);
}

static struct region get_image_region(const struct step *step, int, struct region region)
{
    size_t image_pixels = (size_t)step->op->input.h * (size_t)step->op->input.w;
    return (struct region){multiply_range(region.pixels, image_pixels), region.channels};
}

static void run_global_average_pool(const struct program *program, const struct step *step,
                                    const struct task *task)
{
    size_t image_pixels = (size_t)step->op->input.h * (size_t)step->op->input.w;
    size_t offset = task->region.channels.first * program->element_bytes;
    size_t count = get_range_size(task->region.channels),
           stride = get_input_stride(program, step, 0);
    for (size_t image = task->region.pixels.first; image < task->region.pixels.end; image++) {
        char *output = get_output_pixel(program, step, image) + offset;
        const char *input = get_input_pixel(program, step, image * image_pixels) + offset;
        if (dtype_is_quantised(step->op->output_dtype))
            step->kernel->run_quantised_reduce(step->op, output, input, image_pixels, count,
                                               stride);
        else
            step->kernel->run_reduce(output, input, image_pixels, count, stride);
    }
}

/* The tensor of the sums has one pixel per input row, and this many elements per FP32 sum. */
static size_t get_elements_per_sum(const struct cb_op *op)
{
    return sizeof(float) / dtype_bytes(op->output_dtype);
}

static size_t get_sum_stride(const struct cb_op *op)
{
    return round_up((size_t)op->input.c, ROW_SUM_CHANNEL_STEP);
}

static struct partition get_row_sum_partition(const struct program *, const struct step *step,
                                              enum partition_kind kind)
{
    const struct cb_op *op = step->op;
    return make_reduction_partition(kind, (size_t)op->input.n * (size_t)op->input.h,
                                    get_sum_stride(op), get_elements_per_sum(op));
}

static struct region get_summed_region(const struct step *step, int, struct region region)
{
    struct range channels = get_outer_range(region.channels, get_elements_per_sum(step->op));
    return (struct region){multiply_range(region.pixels, (size_t)step->op->input.w),
                           {channels.first, MIN(channels.end, (size_t)step->op->input.c)}};
}

static void run_row_sums(const struct program *program, const struct step *step,
                         const struct task *task)
{
    struct region input = get_summed_region(step, 0, task->region);
    step->kernel->sum_rows(&(struct row_sum_call){
        .op = step->op,
        .rows = get_range_size(task->region.pixels),
        .columns = (size_t)step->op->input.w,
        .channels = get_range_size(input.channels),
        .input = get_input_pixel(program, step, input.pixels.first) +
                 input.channels.first * program->element_bytes,
        .input_stride = get_input_stride(program, step, 0),
        .sums = (float *)get_output_pixel(program, step, task->region.pixels.first) +
                input.channels.first,
        .sum_stride = get_sum_stride(step->op),
    });
}

static struct region get_averaged_region(const struct step *step, int, struct region region)
{
    region.channels.end = round_up(region.channels.end, ROW_SUM_CHANNEL_STEP);
    return (struct region){multiply_range(region.pixels, (size_t)step->op->input.h),
                           multiply_range(region.channels, get_elements_per_sum(step->op))};
}

static void run_row_average(const struct program *program, const struct step *step,
                            const struct task *task)
{
    size_t height = (size_t)step->op->input.h, channel = task->region.channels.first;
    for (size_t image = task->region.pixels.first; image < task->region.pixels.end; image++)
        step->kernel->average_row_sums(&(struct row_sum_call){
            .op = step->op,
            .rows = height,
            .columns = (size_t)step->op->input.w,
            .channels = get_range_size(task->region.channels),
            .sums = (float *)get_input_pixel(program, step, image * height) + channel,
            .sum_stride = get_sum_stride(step->op),
            .output = get_output_pixel(program, step, image) + channel * program->element_bytes,
        });
}

static const struct operator_functions row_sum_operator = {
    .get_partition = get_row_sum_partition,
    .get_input_region = get_summed_region,
    .run = run_row_sums,
};

static const struct operator_functions row_average_operator = {
    .get_partition = get_image_partition,
    .get_input_region = get_averaged_region,
    .run = run_row_average,
};

static bool split_into_rows(struct program *program, struct step *step, struct step *second)
{
    const struct cb_op *op = step->op;
    if (op->input.h < MIN_SPLIT_HEIGHT || op->input.w < MIN_SPLIT_WIDTH)
        return false;
    size_t sums = program->tensor_count++, stride = get_sum_stride(op) * get_elements_per_sum(op);
    program->tensors[sums] = (struct tensor){
        {op->input.n, op->input.h, 1, (int32_t)stride}, .reader_count = 1, .pixel_stride = stride};
    *second = *step;
    step->functions = &row_sum_operator;
    second->functions = &row_average_operator;
    step->output = second->inputs[0] = sums;
    second->cycles /= op->input.w;
    return true;
}

const struct operator_functions global_average_pool_operator = {
    .select_kernel = select_operator_kernel,
    .split = split_into_rows,
    .get_partition = get_image_partition,
    .get_input_region = get_image_region,
    .run = run_global_average_pool,
};
