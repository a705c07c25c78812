#include "kernels/driver/stage.h"

#include <string.h>

#include "kernels/driver/operators/quantised.h"

static size_t count_repeated_pixels(size_t channels)
{
    enum { MAX_REPEATED_CHANNELS = 127, MIN_ROW_ELEMENTS = 256 };
    if (channels == 1 || channels > MAX_REPEATED_CHANNELS)
        return 1;
    size_t pixels = divide_up(MIN_ROW_ELEMENTS, channels);
    while (pixels * channels % ELEMENT_PARTITION_STEP)
        pixels++;
    return pixels;
}

bool prepare_stage(struct stage *stage, size_t element_bytes)
{
    struct stage_operand *operand = &stage->operands[!stage->operands[0].constant];
    stage->constant_pixels = 1;
    if (operand->constant && count_pixels(operand->shape) == 1)
        stage->constant_pixels = count_repeated_pixels((size_t)operand->shape.c);
    if (stage->constant_pixels == 1)
        return true;
    size_t pixel_bytes = (size_t)operand->shape.c * element_bytes;
    char *dst = stage->repeated_constants =
        allocate_aligned(2 * stage->constant_pixels * pixel_bytes);
    if (!dst)
        return false;
    const char **constants[] = {&operand->constant, &stage->addend};
    for (size_t i = 0; i < COUNT_OF(constants) && *constants[i]; i++) {
        for (size_t pixel = 0; pixel < stage->constant_pixels; pixel++)
            memcpy(dst + pixel * pixel_bytes, *constants[i], pixel_bytes);
        *constants[i] = dst;
        dst += stage->constant_pixels * pixel_bytes;
    }
    return true;
}

/* Consecutive output pixels that read consecutive pixels of an operand, or all the same one. */
struct pixel_run {
    size_t first_pixel; /* of the operand */
    size_t length;
    bool is_broadcast;
};

static struct pixel_run find_pixel_run(struct cb_shape operand, struct cb_shape output,
                                       size_t pixel)
{
    size_t pixel_count = count_pixels(output), operand_pixels = count_pixels(operand);
    if (operand_pixels == pixel_count)
        return (struct pixel_run){pixel, pixel_count - pixel, false};
    if (operand_pixels == 1)
        return (struct pixel_run){0, pixel_count - pixel, true};
    struct pixel_run run = {.length = 1};
    size_t output_step = 1, operand_step = 1;
    for (int axis = CB_AXIS_W; axis >= CB_AXIS_N; axis--) {
        size_t size = (size_t)shape_get_size(output, (enum cb_axis)axis);
        bool is_broadcast = shape_get_size(operand, (enum cb_axis)axis) == 1;
        if (run.length == 1)
            run.is_broadcast = is_broadcast;
        if (run.length == output_step && is_broadcast == run.is_broadcast)
            run.length *= size;
        if (!is_broadcast) {
            run.first_pixel += pixel / output_step % size * operand_step;
            operand_step *= size;
        }
        output_step *= size;
    }
    run.length -= pixel % run.length;
    return run;
}

/* Returns the rows of `source` for the output of `call`, which starts at `pixel` and `channel`.
 * Shortens call->rows to the pixels that have a constant stride. */
static struct operand locate_operand(const struct program *program, const struct stage *stage,
                                     const struct stage_operand *source, size_t pixel,
                                     size_t channel, struct elementwise_call *call)
{
    if (!source->tensor && !source->constant)
        return (struct operand){call->output, call->output_stride};
    const struct tensor *tensor = &program->tensors[source->tensor];
    struct cb_shape output = stage->op->output;
    struct pixel_run run = find_pixel_run(source->shape, output, pixel);
    size_t stride = source->constant ? (size_t)source->shape.c : tensor->pixel_stride;
    bool is_scalar = source->shape.c == 1 && (output.c > 1 || run.is_broadcast);
    size_t offset = run.first_pixel * stride + (is_scalar ? 0 : channel);
    call->rows = MIN(call->rows, run.length);
    return (struct operand){(source->constant ? source->constant : tensor->data) +
                                offset * program->element_bytes,
                            run.is_broadcast ? 0 : stride, is_scalar};
}

/* The most rows of `operand` that can be read as one. */
static size_t count_mergeable_rows(const struct stage *stage, int index, struct operand operand,
                                   size_t columns)
{
    if (operand.stride == (operand.is_scalar ? 0 : columns))
        return SIZE_MAX;
    return stage->operands[index].constant ? stage->constant_pixels : 1;
}

/* Joins rows where the strides allow, so that few channels still fill whole vectors. Returns the
 * number of pixels that `call` then covers. */
static size_t merge_rows(const struct stage *stage, struct elementwise_call *call)
{
    if (call->output_stride != call->columns)
        return call->rows;
    size_t factor = MIN(call->rows, count_mergeable_rows(stage, 0, call->a, call->columns));
    if (call->b.data)
        factor = MIN(factor, count_mergeable_rows(stage, 1, call->b, call->columns));
    call->rows /= factor;
    call->columns *= factor;
    call->output_stride *= factor;
    call->a.stride *= factor;
    call->b.stride *= factor;
    return call->rows * factor;
}

static void run_stage(const struct program *program, const struct stage *stage,
                      struct output_block block, size_t stride)
{
    const struct stage_operand *a = &stage->operands[0], *b = &stage->operands[1];
    size_t channel = block.channels.first;
    bool is_binary = op_get_category(stage->op) == OP_BINARY && !is_table_lookup(stage->op);
    for (size_t pixel = block.pixels.first; pixel < block.pixels.end;) {
        size_t offset = (pixel - block.pixels.first) * stride + channel;
        struct elementwise_call call = {
            .op = stage->op,
            .rows = block.pixels.end - pixel,
            .columns = get_range_size(block.channels),
            .output = block.data + offset * program->element_bytes,
            .output_stride = stride,
            .min = stage->min,
            .max = stage->max,
            .constants = &stage->quantised,
        };
        call.a = locate_operand(program, stage, a, pixel, channel, &call);
        if (is_binary)
            call.b = locate_operand(program, stage, b, pixel, channel, &call);
        if (stage->addend)
            call.addend = stage->addend + ((const char *)call.b.data - b->constant);
        pixel += merge_rows(stage, &call);
        stage->kernel->run_elementwise(&call);
    }
}

void run_stages(const struct program *program, const struct step *step, struct output_block block)
{
    for (size_t i = 0; i < step->stage_count && get_range_size(block.channels); i++)
        run_stage(program, &step->stages[i], block, get_output_stride(program, step));
}
