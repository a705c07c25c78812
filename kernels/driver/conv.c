#include "kernels/driver/conv.h"

#include <stdlib.h>
#include <string.h>

#include "kernels/driver/algorithms/algorithm.h"
#include "kernels/driver/memory.h"

/* Kernels may read this far past the channels of window_call.padding_pixel. */
enum { PADDING_OVERREAD_BYTES = 64 };

static struct filter get_filter(const struct conv *conv, size_t group)
{
    const struct problem *problem = &conv->selection.problem;
    struct operand_types types = get_operand_types(problem->op->output_dtype);
    struct filter filter = {problem->n,        problem->k,   problem->op->weights,
                            problem->op->bias, types.weight, types.bias};
    size_t channel = filter.first_channel = group * filter.n;
    filter.op = problem->op;
    filter.requantisation = conv->epilogue.requantisation;
    filter.weights =
        (const char *)filter.weights + channel * filter.k * get_scalar_bytes(types.weight);
    filter.bias = (const char *)filter.bias + channel * get_scalar_bytes(types.bias);
    return filter;
}

bool conv_prepare(struct conv *conv)
{
    const struct selection *selection = &conv->selection;
    const struct kernel *kernel = selection->kernel;
    const struct problem *problem = &selection->problem;
    const struct cb_op *op = problem->op;
    conv->element_bytes = get_scalar_bytes(get_operand_types(selection->set->dtype).activation);
    conv->input_stride = MAX(conv->input_stride, (size_t)op->input.c);
    conv->output_stride = MAX(conv->output_stride, (size_t)op->output.c);
    conv->padding_byte = get_padding_byte(op);
    if (dtype_is_quantised(op->output_dtype))
        conv->epilogue.requantisation =
            get_requantisation(op, conv->epilogue.min, conv->epilogue.max);

    struct filter filter = get_filter(conv, 0);
    if (kernel->pack_weights)
        conv->panel_bytes = kernel->pack_weights(&filter, problem->tile, 0, nullptr);
    conv->panel_count = divide_up(problem->n, problem->tile.nr);
    conv->group_bytes = round_up(conv->panel_count * conv->panel_bytes, CACHE_LINE_BYTES);
    conv->weight_bytes = selection->group_count * conv->group_bytes;
    conv->slice_count =
        kernel->min_channels ? MAX(problem->n / problem->tile.nr, 1) : conv->panel_count;

    if (kernel->get_scratch_bytes)
        conv->buffer_offset = round_up(kernel->get_scratch_bytes(problem), CACHE_LINE_BYTES);
    size_t buffer_bytes = selection->algorithm->plan(conv);
    conv->scratch_bytes = conv->buffer_offset + round_up(buffer_bytes, CACHE_LINE_BYTES);

    size_t pixel_bytes = (size_t)MAX(op->input.c, op->output.c) * conv->element_bytes;
    size_t padding_bytes = MAX(conv->padding_bytes, pixel_bytes) + PADDING_OVERREAD_BYTES;
    conv->pack_buffer = allocate_aligned(conv->pack_buffer_bytes);
    conv->padding_pixel = allocate_aligned(padding_bytes);
    if (!conv->pack_buffer || !conv->padding_pixel)
        return false;
    memset(conv->padding_pixel, conv->padding_byte, padding_bytes);
    return true;
}

void pack_filter_panels(struct conv *conv)
{
    const struct selection *selection = &conv->selection;
    struct tile tile = selection->problem.tile;
    for (size_t group = 0; group < selection->group_count; group++) {
        struct filter filter = get_filter(conv, group);
        char *panels = conv->weights + group * conv->group_bytes;
        for (size_t i = 0; i < conv->panel_count; i++)
            selection->kernel->pack_weights(&filter, tile, i * tile.nr,
                                            panels + i * conv->panel_bytes);
    }
}

void conv_pack_weights(struct conv *conv, char *weights)
{
    conv->weights = weights;
    conv->selection.algorithm->pack_weights(conv);
    free(conv->pack_buffer);
    conv->pack_buffer = nullptr;
}

void conv_run(const struct conv *conv, const struct conv_task *task)
{
    const struct selection *selection = &conv->selection;
    if (selection->kernel->enter_thread)
        selection->kernel->enter_thread();
    for (size_t slice = task->slices.first; slice < task->slices.end;) {
        size_t group = slice / conv->slice_count, first = slice % conv->slice_count;
        size_t end = MIN(first + task->slices.end - slice, conv->slice_count);
        size_t nr = selection->problem.tile.nr;
        struct range channels = {first * nr,
                                 end == conv->slice_count ? selection->problem.n : end * nr};
        const char *weights = conv->weights + group * conv->group_bytes + first * conv->panel_bytes;
        selection->algorithm->run(conv, task, group, channels, weights);
        slice += end - first;
    }
    if (selection->kernel->exit_thread)
        selection->kernel->exit_thread();
}

void conv_free(struct conv *conv)
{
    free(conv->pack_buffer);
    free(conv->padding_pixel);
}
