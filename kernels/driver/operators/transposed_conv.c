/* CB_TRANSPOSED_CONV as ordinary convolutions, without multiplications by inserted zeros.
 *
 * The outputs of an axis whose indices are equal modulo the stride form a phase. A phase is a
 * convolution at stride 1 with a subset of the taps, in reverse order. Adjacent phases that read
 * the same inputs share one sub-convolution, as further output channels: with a kernel as large as
 * the stride, that leaves a single GEMM. Tasks partition the rows of the phases. A block of rows is
 * computed into the scratch, and then interleaved into the output. */
#include <stdlib.h>
#include <string.h>

#include "kernels/driver/copy.h"
#include "kernels/driver/operators/operator.h"

/* Adjacent phases of one axis that read the same inputs. */
struct phases {
    ptrdiff_t first, count;
    ptrdiff_t output_count; /* of each phase */
    ptrdiff_t tap_count;    /* 0 if the outputs are the bias alone */
    ptrdiff_t padding;      /* negative if the first window starts inside the input */
};

struct sub_conv {
    struct phases y, x;
    struct cb_op op;
    struct conv conv;
    struct large_buffer weights;
};

struct transposed_conv {
    size_t block_rows;    /* of a phase */
    size_t buffer_offset; /* in the scratch */
    char *clamped_bias;
    size_t sub_conv_count;
    struct sub_conv sub_convs[];
};

/* The lowest tap that contributes to `phase`, or at least kernel_size if there is none. The others
 * follow at intervals of get_phase_stride. */
static ptrdiff_t find_first_tap(const struct conv_axis *axis, ptrdiff_t phase)
{
    ptrdiff_t tap = 0;
    while (tap < axis->kernel_size && (phase + axis->padding - tap * axis->dilation) % axis->stride)
        tap++;
    return tap;
}

static ptrdiff_t get_tap_step(const struct conv_axis *axis)
{
    return (ptrdiff_t)get_phase_stride(axis->stride, axis->dilation);
}

static struct phases get_phase(const struct conv_axis *axis, ptrdiff_t phase)
{
    struct phases phases = {phase, 1, (axis->output_size - phase - 1) / axis->stride + 1};
    ptrdiff_t first_tap = find_first_tap(axis, phase), step = get_tap_step(axis);
    if (first_tap < axis->kernel_size) {
        phases.tap_count = (axis->kernel_size - first_tap - 1) / step + 1;
        ptrdiff_t last_tap = first_tap + (phases.tap_count - 1) * step;
        phases.padding = (last_tap * axis->dilation - axis->padding - phase) / axis->stride;
    }
    return phases;
}

/* Returns the phases that start at `first`, with a count of 0 past the last. The channels of
 * several phases would not be contiguous within a group. */
static struct phases get_phases(const struct cb_op *op, struct conv_axis axis, ptrdiff_t first)
{
    ptrdiff_t end = MIN(axis.stride, axis.output_size);
    if (first == end)
        return (struct phases){};
    struct phases phases = get_phase(&axis, first);
    for (; op->conv.groups == 1 && first + phases.count < end; phases.count++) {
        struct phases next = get_phase(&axis, first + phases.count);
        if (next.output_count != phases.output_count || next.tap_count != phases.tap_count ||
            next.padding != phases.padding)
            break;
    }
    return phases;
}

/* Advances `sub_conv`, which is all zero at first, to the next pair of phases. Returns false past
 * the last. */
static bool advance_phases(const struct cb_op *op, struct sub_conv *sub_conv)
{
    struct phases *y = &sub_conv->y, *x = &sub_conv->x;
    *x = get_phases(op, get_x_axis(op), x->first + x->count);
    if (!y->count || !x->count) {
        *y = get_phases(op, get_y_axis(op), y->first + y->count);
        *x = get_phases(op, get_x_axis(op), 0);
    }
    return y->count > 0;
}

static bool has_taps(const struct sub_conv *sub_conv)
{
    return sub_conv->y.tap_count && sub_conv->x.tap_count;
}

/* Convolutions have no negative padding, so they compute this many leading outputs in vain. */
static size_t count_skipped_outputs(struct phases phases)
{
    return (size_t)MAX(-phases.padding, 0);
}

struct sub_axis {
    int32_t kernel_size, dilation, pad_before, pad_after, output_size;
};

static struct sub_axis get_sub_axis(struct conv_axis axis, struct phases phases)
{
    ptrdiff_t dilation = phases.tap_count > 1 ? (ptrdiff_t)count_phases(&axis) : 1;
    ptrdiff_t pad_before = MAX(phases.padding, 0);
    ptrdiff_t unpadded_size = axis.input_size + pad_before - (phases.tap_count - 1) * dilation;
    ptrdiff_t size = phases.output_count + (ptrdiff_t)count_skipped_outputs(phases);
    size = MAX(size, unpadded_size);
    return (struct sub_axis){(int32_t)phases.tap_count, (int32_t)dilation, (int32_t)pad_before,
                             (int32_t)(size - unpadded_size), (int32_t)size};
}

/* Sets the operator and the selection of `sub_conv`. */
static void select_sub_conv(const struct cb_op *op, struct sub_conv *sub_conv,
                            struct selector selector)
{
    struct sub_axis y = get_sub_axis(get_y_axis(op), sub_conv->y),
                    x = get_sub_axis(get_x_axis(op), sub_conv->x);
    sub_conv->op = *op;
    sub_conv->op.type = CB_CONV;
    sub_conv->op.conv =
        (struct cb_conv){y.kernel_size,  x.kernel_size, 1,           1,           y.dilation,
                         x.dilation,     y.pad_before,  x.pad_after, y.pad_after, x.pad_before,
                         op->conv.groups};
    sub_conv->op.output =
        (struct cb_shape){op->output.n, y.output_size, x.output_size,
                          op->output.c * (int32_t)(sub_conv->y.count * sub_conv->x.count)};
    /* The error bound of a transposed convolution is that of a direct sum. */
    selector.excludes_winograd = true;
    sub_conv->conv = (struct conv){.selection = select_conv_kernel(&selector, &sub_conv->op),
                                   .epilogue = {op->min, op->max}};
}

static bool select_kernels(struct step *step, const struct selector *selector,
                           struct cb_error *reason)
{
    if (!select_operator_kernel(step, selector, reason))
        return false;
    for (struct sub_conv sub_conv = {}; advance_phases(step->op, &sub_conv);) {
        if (!has_taps(&sub_conv))
            continue;
        select_sub_conv(step->op, &sub_conv, *selector);
        const struct selection *selection = &sub_conv.conv.selection;
        if (!selection->kernel)
            return cb_fail(reason, "no kernel fits a sub-convolution of this shape");
        step->conv.selection.is_requested |= selection->is_requested;
        step->set = selection->set;
        add_step_cost(step, selection->cycles, selection->set->accumulator);
    }
    return true;
}

/* The output channels of a sub-convolution are [y phase][x phase][op->output.c]. */
static void gather_weights(const struct cb_op *op, const struct sub_conv *sub_conv, char *weights,
                           char *bias)
{
    struct conv_axis y = get_y_axis(op), x = get_x_axis(op);
    ptrdiff_t y_step = get_tap_step(&y), x_step = get_tap_step(&x);
    size_t tap_bytes = (size_t)(op->input.c / op->conv.groups) * dtype_bytes(op->output_dtype);
    size_t bias_bytes = (size_t)op->output.c * dtype_bias_bytes(op->output_dtype);
    for (ptrdiff_t phase = 0; phase < sub_conv->y.count * sub_conv->x.count; phase++) {
        ptrdiff_t first_row = find_first_tap(&y, sub_conv->y.first + phase / sub_conv->x.count);
        ptrdiff_t first_column = find_first_tap(&x, sub_conv->x.first + phase % sub_conv->x.count);
        memcpy(bias + (size_t)phase * bias_bytes, op->bias, bias_bytes);
        for (ptrdiff_t channel = 0; channel < op->output.c; channel++) {
            for (ptrdiff_t i = sub_conv->y.tap_count; i-- > 0;) {
                ptrdiff_t row = channel * y.kernel_size + first_row + i * y_step;
                for (ptrdiff_t j = sub_conv->x.tap_count; j-- > 0; weights += tap_bytes) {
                    size_t tap = (size_t)(row * x.kernel_size + first_column + j * x_step);
                    memcpy(weights, (const char *)op->weights + tap * tap_bytes, tap_bytes);
                }
            }
        }
    }
}

static bool prepare_sub_conv(const struct cb_op *op, struct sub_conv *sub_conv)
{
    char *weights = malloc(op_count_weights(&sub_conv->op) * dtype_bytes(op->output_dtype));
    char *bias = malloc((size_t)sub_conv->op.output.c * dtype_bias_bytes(op->output_dtype));
    sub_conv->op.weights = weights;
    sub_conv->op.bias = bias;
    bool ok = weights && bias;
    if (ok) {
        gather_weights(op, sub_conv, weights, bias);
        ok = conv_prepare(&sub_conv->conv) &&
             large_buffer_allocate(&sub_conv->weights, sub_conv->conv.weight_bytes);
    }
    if (ok)
        conv_pack_weights(&sub_conv->conv, sub_conv->weights.data);
    sub_conv->op.weights = sub_conv->op.bias = nullptr;
    free(weights);
    free(bias);
    return ok;
}

static bool prepare_clamped_bias(const struct cb_op *op, struct transposed_conv *state,
                                 const struct selector *selector)
{
    state->clamped_bias = malloc((size_t)op->output.c * dtype_bytes(op->output_dtype));
    if (!state->clamped_bias)
        return false;
    struct elementwise_call call = {op,
                                    1,
                                    (size_t)op->output.c,
                                    .a = {op->bias},
                                    .output = state->clamped_bias,
                                    .min = op->min,
                                    .max = op->max};
    select_operator_set(selector, CB_CLAMP)->operator_kernels[CB_CLAMP].run_elementwise(&call);
    return true;
}

static size_t count_phase_rows(const struct cb_op *op)
{
    return divide_up((size_t)op->output.h, (size_t)op->conv.stride_h);
}

static void plan_blocks(struct program *program, const struct cb_op *op,
                        struct transposed_conv *state)
{
    size_t row_bytes = 1, weight_bytes = 0;
    for (size_t i = 0; i < state->sub_conv_count; i++) {
        const struct sub_conv *sub_conv = &state->sub_convs[i];
        struct cb_shape output = sub_conv->op.output;
        row_bytes = MAX(row_bytes, (size_t)output.w * (size_t)output.c * program->element_bytes);
        weight_bytes = MAX(weight_bytes, sub_conv->conv.weight_bytes);
        state->buffer_offset = MAX(state->buffer_offset, sub_conv->conv.scratch_bytes);
    }
    state->block_rows = get_block_size(count_phase_rows(op), row_bytes, weight_bytes);
    reserve_scratch(program, state->buffer_offset + state->block_rows * row_bytes);
}

static bool prepare_transposed_conv(struct program *program, struct step *step,
                                    const struct selector *selector)
{
    const struct cb_op *op = step->op;
    size_t count = 0;
    for (struct sub_conv sub_conv = {}; advance_phases(op, &sub_conv);)
        count++;
    struct transposed_conv *state = step->state =
        calloc(1, sizeof *state + count * sizeof *state->sub_convs);
    if (!state || !prepare_clamped_bias(op, state, selector))
        return false;
    for (struct sub_conv next = {}; advance_phases(op, &next);) {
        struct sub_conv *sub_conv = &state->sub_convs[state->sub_conv_count++];
        *sub_conv = next;
        if (!has_taps(sub_conv))
            continue;
        select_sub_conv(op, sub_conv, *selector);
        if (!prepare_sub_conv(op, sub_conv))
            return false;
    }
    plan_blocks(program, op, state);
    return true;
}

static void release_transposed_conv(struct step *step)
{
    struct transposed_conv *state = step->state;
    for (size_t i = 0; i < state->sub_conv_count; i++) {
        conv_free(&state->sub_convs[i].conv);
        large_buffer_free(&state->sub_convs[i].weights);
    }
    free(state->clamped_bias);
}

/* Computes `rows` of the phases of `sub_conv` into the scratch. Returns the first valid output. */
static const char *run_sub_conv(const struct program *program, const struct step *step,
                                const struct sub_conv *sub_conv, size_t image, struct range rows,
                                char *scratch)
{
    const struct transposed_conv *state = step->state;
    const struct conv *conv = &sub_conv->conv;
    struct cb_shape shape = sub_conv->op.output;
    size_t top = image * (size_t)shape.h + count_skipped_outputs(sub_conv->y);
    struct conv_task conv_task = {
        .pixels = {(top + rows.first) * (size_t)shape.w, (top + rows.end) * (size_t)shape.w},
        .slices = {0, conv->selection.group_count * conv->slice_count},
        .input = get_step_input(program, step, 0),
        .output = scratch + state->buffer_offset,
        .output_origin = (top + rows.first) * (size_t)shape.w,
        .scratch = scratch,
    };
    conv_run(conv, &conv_task);
    return conv_task.output +
           count_skipped_outputs(sub_conv->x) * (size_t)shape.c * program->element_bytes;
}

static void run_phases(const struct program *program, const struct step *step,
                       const struct sub_conv *sub_conv, size_t image, struct range rows,
                       char *scratch)
{
    const struct transposed_conv *state = step->state;
    const struct cb_op *op = step->op;
    struct phases y = sub_conv->y, x = sub_conv->x;
    rows.end = MIN(rows.end, (size_t)y.output_count);
    if (rows.first >= rows.end)
        return;
    /* Without taps, the source strides are 0. */
    ptrdiff_t channels = has_taps(sub_conv) ? op->output.c : 0, src_stride = sub_conv->op.output.c;
    ptrdiff_t stride = (ptrdiff_t)get_output_stride(program, step),
              row_stride = op->output.w * stride;
    size_t row =
        image * (size_t)op->output.h + rows.first * (size_t)op->conv.stride_h + (size_t)y.first;
    struct copy copy = {
        channels ? run_sub_conv(program, step, sub_conv, image, rows, scratch)
                 : state->clamped_bias,
        get_output_pixel(program, step, row * (size_t)op->output.w + (size_t)x.first),
        {
            {get_range_size(rows), sub_conv->op.output.w * src_stride,
             op->conv.stride_h * row_stride},
            {(size_t)y.count, x.count * channels, row_stride},
            {(size_t)x.output_count, src_stride, op->conv.stride_w * stride},
            {(size_t)x.count, channels, stride},
            {(size_t)op->output.c, 1, 1},
        },
    };
    run_copy(program, step, copy);
}

static void run_transposed_conv(const struct program *program, const struct step *step,
                                const struct task *task)
{
    const struct transposed_conv *state = step->state;
    struct cb_shape output = step->op->output;
    size_t height = count_phase_rows(step->op), stride = (size_t)step->op->conv.stride_h;
    struct range rows = step->partition.kind == PARTITION_NONE
                            ? (struct range){0, (size_t)output.n * height}
                            : get_unit_grains(&step->partition, task->units);
    while (rows.first < rows.end) {
        size_t image = rows.first / height, first = rows.first % height;
        size_t count = MIN(get_range_size(rows), state->block_rows);
        struct range block = {first, MIN(first + count, height)};
        for (size_t i = 0; i < state->sub_conv_count; i++)
            run_phases(program, step, &state->sub_convs[i], image, block, task->scratch);
        size_t top = image * (size_t)output.h;
        struct range pixels = {(top + block.first * stride) * (size_t)output.w,
                               (top + MIN(block.end * stride, (size_t)output.h)) *
                                   (size_t)output.w};
        run_stages(program, step,
                   (struct output_block){pixels,
                                         {0, (size_t)output.c},
                                         get_output_pixel(program, step, pixels.first)});
        rows.first += get_range_size(block);
    }
}

/* A grain is one row of every phase. */
static struct partition get_phase_row_partition(const struct program *, const struct step *step,
                                                enum partition_kind kind)
{
    if (kind != PARTITION_PIXELS)
        return (struct partition){};
    const struct transposed_conv *state = step->state;
    struct partition partition =
        make_row_partition(step->op->output, (size_t)step->op->conv.stride_h);
    for (size_t i = 0; i < state->sub_conv_count; i++)
        if (has_taps(&state->sub_convs[i]))
            partition.task_overhead += estimate_weight_cycles(&state->sub_convs[i].conv);
    return partition;
}

static struct range get_contributing_rows(const struct cb_op *op, size_t row)
{
    struct conv_axis y = get_y_axis(op);
    ptrdiff_t last = (ptrdiff_t)row + y.padding, first = last - (y.kernel_size - 1) * y.dilation;
    return (struct range){(size_t)MIN(MAX(first, 0) / y.stride, y.input_size),
                          (size_t)MIN(last / y.stride + 1, y.input_size)};
}

static struct region get_contributing_region(const struct step *step, int, struct region region)
{
    return (struct region){map_output_rows(step->op, region.pixels, get_contributing_rows),
                           {0, (size_t)step->op->input.c}};
}

static void require_dense_input(struct program *program, const struct step *step)
{
    program->tensors[step->inputs[0]].requires_dense = true;
}

const struct operator_functions transposed_conv_operator = {
    .runs_stages = true,
    .select_kernel = select_kernels,
    .require_dense_tensors = require_dense_input,
    .prepare = prepare_transposed_conv,
    .release = release_transposed_conv,
    .get_partition = get_phase_row_partition,
    .get_input_region = get_contributing_region,
    .run = run_transposed_conv,
};
