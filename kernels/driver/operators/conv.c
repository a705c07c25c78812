/* CB_CONV. kernels/driver/conv.h packs and executes it. */
#include "kernels/core_model.h"
#include "kernels/driver/algorithms/algorithm.h"
#include "kernels/driver/operators/quantised.h"

static bool select_kernel(struct step *step, const struct selector *selector,
                          struct cb_error *reason)
{
    struct selection selection = select_conv_kernel(selector, step->op);
    if (!selection.kernel)
        return cb_fail(reason, "no kernel fits this shape");
    step->conv = (struct conv){.selection = selection, .epilogue = {step->op->min, step->op->max}};
    step->set = selection.set;
    step->accumulator = selection.set->accumulator;
    step->cycles = selection.cycles;
    return true;
}

/* Fuses a preceding per-channel multiply, such as that of a squeeze-excite block. */
static void fuse_scale(struct program *program, struct step *step)
{
    struct step *multiply = find_fusable_producer(program, step->inputs[0]);
    if (!multiply || multiply->op->type != CB_MULTIPLY || multiply->stage_count != 1 ||
        is_table_lookup(multiply->op) || is_clamped(multiply->stages) ||
        !step->conv.selection.algorithm->fuses_scale || step->op->conv.groups != 1)
        return;
    step->inputs[0] = multiply->inputs[0];
    step->scale = multiply->inputs[1];
    step->conv.scale_kernel = multiply->kernel;
    if (dtype_is_quantised(step->op->output_dtype))
        prepare_fixed_point_binary(multiply->stages, &step->conv.scale_constants);
    remove_step(multiply);
}

static void fuse_padding(struct program *program, struct step *step,
                         const struct selector *selector)
{
    struct step *pad = find_spatial_padding(program, step);
    if (!pad || pad->op->pad.value != 0)
        return;
    absorb_padding(program, step, pad);
    select_kernel(step, selector, &(struct cb_error){});
}

static void fuse_producer(struct program *program, struct step *step,
                          const struct selector *selector)
{
    fuse_padding(program, step, selector);
    fuse_scale(program, step);
}

/* A residual shares the output's stride. */
static void require_dense_tensors(struct program *program, const struct step *step)
{
    struct tensor *tensors = program->tensors;
    tensors[step->inputs[0]].requires_dense |=
        step->scale || !step->conv.selection.algorithm->strides_input;
    tensors[step->output].requires_dense |= step->residual != NO_TENSOR;
    tensors[step->residual].requires_dense = true;
    tensors[step->scale].requires_dense = true;
}

static bool prepare_conv(struct program *program, struct step *step, const struct selector *)
{
    step->conv.input_stride = get_input_stride(program, step, 0);
    step->conv.output_stride = get_output_stride(program, step);
    return conv_prepare(&step->conv);
}

double estimate_weight_cycles(const struct conv *conv)
{
    const struct core_model *core = get_core_model(conv->selection.problem.midr);
    double pass_count = conv->selection.algorithm->is_transformed ? 1 : 0.5;
    return (double)conv->weight_bytes * get_read_cycles(core, conv->weight_bytes) *
           (conv->scales_weights ? pass_count + 2 : pass_count);
}

/* Every task of a partition by channels repeats the work on the input: its conversion, copy or
 * transform, or for a channelwise kernel the set-up of each tile. */
static double estimate_input_cycles(const struct conv *conv)
{
    enum { CHANNELWISE_PIXEL_CYCLES = 4, TRANSFORM_CYCLES = 2, ELEMENTS_PER_CYCLE = 8 };
    const struct selection *selection = &conv->selection;
    const struct problem *problem = &selection->problem;
    double input_count = (double)count_elements(problem->op->input);
    if (selection->algorithm->is_channelwise)
        return problem->op->output.c == problem->op->input.c
                   ? (double)problem->m * CHANNELWISE_PIXEL_CYCLES
                   : (double)count_elements(problem->op->output);
    if (selection->algorithm->is_transformed)
        return input_count * TRANSFORM_CYCLES / (double)selection->group_count;
    return (double)(problem->m * problem->k) / ELEMENTS_PER_CYCLE *
           (is_pointwise(problem->op) ? 1 : 2);
}

static struct partition get_conv_partition(const struct program *, const struct step *step,
                                           enum partition_kind kind)
{
    const struct conv *conv = &step->conv;
    const struct problem *problem = &conv->selection.problem;
    struct partition partition = {};
    if (kind == PARTITION_CHANNELS) {
        partition = make_partition(conv->selection.group_count, problem->n, problem->tile.nr);
        partition.block_grains = conv->slice_count;
        partition.grain_count = conv->selection.group_count * conv->slice_count;
        partition.task_overhead = estimate_input_cycles(conv);
        return partition;
    }
    if (kind == PARTITION_PIXELS && conv->row_step) {
        partition = make_row_partition(step->op->output, conv->row_step);
    } else if (kind == PARTITION_PIXELS) {
        /* A remainder of less than half a tile joins the last grain. */
        partition = make_partition(1, problem->m, conv->pixel_step);
        partition.block_grains = partition.grain_count =
            (problem->m + conv->pixel_step / 2) / conv->pixel_step;
    } else if (!conv->selection.algorithm->is_transformed) {
        /* A task may end in a partial tile. */
        partition = make_row_partition(step->op->output, 1);
        if (partition.grain_size % conv->pixel_step)
            partition.task_overhead =
                step->cycles * (double)MIN(conv->pixel_step, problem->m) / (double)problem->m / 4;
    }
    partition.task_overhead += estimate_weight_cycles(conv);
    return partition;
}

static struct region get_conv_input_region(const struct step *step, int, struct region region)
{
    const struct cb_op *op = step->op;
    if (!is_pointwise(op))
        region.pixels = map_output_rows(op, region.pixels, get_window_rows);
    /* With a depth multiplier, every task repeats all channels. */
    bool reads_all_groups =
        step->conv.selection.algorithm->is_channelwise && op->output.c != op->input.c;
    int32_t group_count = reads_all_groups ? 1 : op->conv.groups;
    region.channels =
        multiply_range(get_outer_range(region.channels, (size_t)(op->output.c / group_count)),
                       (size_t)(op->input.c / group_count));
    return region;
}

/* In a network, the next task's weights have been evicted from L1 and L2 since their last use. */
static void set_prefetch_hint(const struct task *task, struct conv_task *conv_task)
{
    const struct step *next = task->next_step;
    if (!next || !is_conv_step(next))
        return;
    struct range bytes = {0, next->conv.weight_bytes};
    if (next->partition.kind == PARTITION_CHANNELS) {
        struct range slices = get_unit_grains(&next->partition, task->next_units);
        size_t slice_count = next->conv.slice_count;
        bytes.first = slices.first / slice_count * next->conv.group_bytes +
                      slices.first % slice_count * next->conv.panel_bytes;
        bytes.end = MIN(bytes.first + get_range_size(slices) * next->conv.panel_bytes, bytes.end);
    }
    conv_task->next_weights = next->conv.weights + bytes.first;
    conv_task->next_weight_bytes = get_range_size(bytes);
}

/* The first output channel of `slice`, which may be one past the last slice. */
static size_t get_slice_channel(const struct conv *conv, size_t slice)
{
    const struct problem *problem = &conv->selection.problem;
    return slice / conv->slice_count * problem->n + slice % conv->slice_count * problem->tile.nr;
}

void run_conv_task(const struct program *program, const struct step *step,
                   const struct conv_task *task)
{
    const struct conv *conv = &step->conv;
    if (!step->stage_count) {
        conv_run(conv, task);
        return;
    }
    struct range channels = {get_slice_channel(conv, task->slices.first),
                             get_slice_channel(conv, task->slices.end)};
    size_t pixel_count = get_range_size(task->pixels);
    if (!conv->selection.algorithm->is_transformed)
        pixel_count =
            conv->pixel_step *
            get_block_size(divide_up(pixel_count, conv->pixel_step),
                           conv->pixel_step * get_range_size(channels) * conv->element_bytes,
                           conv->weight_bytes);
    struct conv_task block = *task;
    for (size_t pixel = task->pixels.first; pixel < task->pixels.end; pixel += pixel_count) {
        block.pixels = (struct range){pixel, MIN(pixel + pixel_count, task->pixels.end)};
        block.next_weight_bytes =
            block.pixels.end == task->pixels.end ? task->next_weight_bytes : 0;
        conv_run(conv, &block);
        size_t offset = (pixel - task->output_origin) * conv->output_stride * conv->element_bytes;
        run_stages(program, step,
                   (struct output_block){block.pixels, channels, task->output + offset});
    }
}

static void run_conv(const struct program *program, const struct step *step,
                     const struct task *task)
{
    struct conv_task conv_task = init_conv_task(program, step, task->scratch);
    conv_task.pixels = task->region.pixels;
    if (step->partition.kind == PARTITION_CHANNELS)
        conv_task.slices = get_unit_grains(&step->partition, task->units);
    set_prefetch_hint(task, &conv_task);
    run_conv_task(program, step, &conv_task);
}

const struct operator_functions conv_operator = {
    .runs_stages = true,
    .select_kernel = select_kernel,
    .fuse = fuse_producer,
    .require_dense_tensors = require_dense_tensors,
    .prepare = prepare_conv,
    .get_partition = get_conv_partition,
    .get_input_region = get_conv_input_region,
    .run = run_conv,
};
