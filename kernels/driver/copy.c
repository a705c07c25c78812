#include "kernels/driver/copy.h"

#include "kernels/driver/operators/operator.h"

struct copy init_copy(const struct program *program, const struct step *step, int input,
                      struct cb_shape shape)
{
    struct copy copy = {get_step_input(program, step, input), get_step_output(program, step)};
    ptrdiff_t src_stride = (ptrdiff_t)get_input_stride(program, step, input),
              dst_stride = (ptrdiff_t)get_output_stride(program, step);
    copy.axes[CB_AXIS_C] = (struct copy_axis){(size_t)shape.c, 1, 1};
    for (int i = CB_AXIS_W; i >= CB_AXIS_N; i--) {
        enum cb_axis axis = (enum cb_axis)i;
        copy.axes[axis] =
            (struct copy_axis){(size_t)shape_get_size(shape, axis), src_stride, dst_stride};
        src_stride *= shape_get_size(step->op->input_shapes[input], axis);
        dst_stride *= shape_get_size(step->op->output, axis);
    }
    return copy;
}

/* Sorts the axes into the order of the destination, and drops those of size 1. Returns the rank. */
static size_t sort_axes(struct copy_axis *axes)
{
    size_t rank = 0;
    for (size_t i = 0; i < MAX_COPY_RANK && axes[i].size; i++) {
        struct copy_axis axis = axes[i];
        if (axis.size == 1)
            continue;
        size_t index = rank++;
        for (; index > 0 && axes[index - 1].dst_stride < axis.dst_stride; index--)
            axes[index] = axes[index - 1];
        axes[index] = axis;
    }
    return rank;
}

/* Merges adjacent axes that are contiguous on both sides. Returns the new rank. */
static size_t merge_axes(struct copy_axis *axes, size_t rank)
{
    size_t merged_rank = 0;
    for (size_t i = 0; i < rank; i++) {
        struct copy_axis axis = axes[i];
        ptrdiff_t size = (ptrdiff_t)axis.size;
        if (merged_rank && axes[merged_rank - 1].src_stride == axis.src_stride * size &&
            axes[merged_rank - 1].dst_stride == axis.dst_stride * size)
            axis.size *= axes[--merged_rank].size;
        axes[merged_rank++] = axis;
    }
    return merged_rank;
}

static void restrict_axis(struct copy *copy, struct copy_axis *axis, struct range indices,
                          size_t element_bytes)
{
    axis->size = get_range_size(indices);
    copy->src += (ptrdiff_t)(indices.first * element_bytes) * axis->src_stride;
    copy->dst += (ptrdiff_t)(indices.first * element_bytes) * axis->dst_stride;
}

/* Moves the axis that is contiguous in the source next to the innermost one, where the kernel
 * recognises a transposition. */
static void expose_transposition(struct copy_axis axes[MAX_COPY_RANK], size_t segment_bytes)
{
    if (axes[MAX_COPY_RANK - 1].dst_stride != (ptrdiff_t)segment_bytes)
        return;
    for (size_t i = 0; i + 2 < MAX_COPY_RANK; i++) {
        if (axes[i].src_stride == (ptrdiff_t)segment_bytes) {
            struct copy_axis contiguous = axes[i];
            axes[i] = axes[i + 1];
            axes[i + 1] = contiguous;
        }
    }
}

/* The first `rank` axes of `copy` are sorted and merged. */
static void run_merged_copy(const struct program *program, const struct step *step,
                            struct copy copy, size_t rank)
{
    ptrdiff_t element_bytes = (ptrdiff_t)program->element_bytes;
    struct copy_call call = {.segment_bytes = program->element_bytes};
    if (rank && copy.axes[rank - 1].src_stride == 1 && copy.axes[rank - 1].dst_stride == 1)
        call.segment_bytes *= copy.axes[--rank].size;

    struct copy_axis axes[MAX_COPY_RANK] = {{1}, {1}, {1}, {1}, {1}};
    for (size_t i = 0; i < rank; i++)
        axes[MAX_COPY_RANK - rank + i] =
            (struct copy_axis){copy.axes[i].size, copy.axes[i].src_stride * element_bytes,
                               copy.axes[i].dst_stride * element_bytes};
    if (call.segment_bytes <= sizeof(float))
        expose_transposition(axes, call.segment_bytes);
    static_assert(MAX_COPY_RANK == 2 + COUNT_OF(call.axes));
    for (size_t i = 0; i < COUNT_OF(call.axes); i++)
        call.axes[i] = axes[2 + i];
    for (ptrdiff_t i = 0; i < (ptrdiff_t)axes[0].size; i++) {
        for (ptrdiff_t j = 0; j < (ptrdiff_t)axes[1].size; j++) {
            call.src = copy.src + i * axes[0].src_stride + j * axes[1].src_stride;
            call.dst = copy.dst + i * axes[0].dst_stride + j * axes[1].dst_stride;
            step->kernel->run_copy(&call);
        }
    }
}

void run_copy(const struct program *program, const struct step *step, struct copy copy)
{
    size_t rank = merge_axes(copy.axes, sort_axes(copy.axes));
    run_merged_copy(program, step, copy, rank);
}

static bool moves_only_channels(const struct cb_op *op)
{
    bool keeps_axes = op->type == CB_CONCAT || op->type == CB_PAD || op->type == CB_SLICE ||
                      op->type == CB_CHANNEL_SHUFFLE;
    return keeps_axes && count_pixels(op->input) == count_pixels(op->output);
}

struct partition get_copy_partition(const struct program *program, const struct step *step,
                                    enum partition_kind kind)
{
    if (moves_only_channels(step->op) && kind == PARTITION_ROWS)
        return make_row_partition(step->op->output, 1);
    if (kind != PARTITION_PIXELS)
        return (struct partition){};
    if (moves_only_channels(step->op) && count_pixels(step->op->output) >= program->thread_count)
        return make_partition(1, count_pixels(step->op->output), 1);
    return (struct partition){.grain_count = SIZE_MAX, .is_irregular = true};
}

struct region get_copy_input_region(const struct step *step, int input, struct region region)
{
    struct region whole = get_whole_region(step->op->input_shapes[input]);
    return moves_only_channels(step->op) ? (struct region){region.pixels, whole.channels} : whole;
}

/* An irregular task takes part of the outermost axis that divides evenly enough, or else of the
 * largest. */
static void run_irregular_task(const struct program *program, const struct step *step,
                               struct copy copy, struct range units)
{
    enum { MIN_INDICES_PER_THREAD = 4 };
    size_t rank = merge_axes(copy.axes, sort_axes(copy.axes));
    struct copy_axis *axis = copy.axes;
    if (rank == 0)
        *axis = (struct copy_axis){.size = 1};
    for (size_t i = 1; i < rank && axis->size < MIN_INDICES_PER_THREAD * program->thread_count; i++)
        if (copy.axes[i].size > axis->size)
            axis = &copy.axes[i];
    restrict_axis(&copy, axis, scale_range(units, step->partition.unit_count, axis->size),
                  program->element_bytes);
    if (axis->size)
        run_merged_copy(program, step, copy, rank);
}

void run_copy_task(const struct program *program, const struct step *step, struct copy copy,
                   const struct task *task)
{
    if (copy.src == copy.dst)
        return;
    if (step->partition.is_irregular) {
        run_irregular_task(program, step, copy, task->units);
        return;
    }
    if (step->partition.kind != PARTITION_NONE) {
        copy.axes[CB_AXIS_N].size = copy.axes[CB_AXIS_H].size = 1;
        restrict_axis(&copy, &copy.axes[CB_AXIS_W], task->region.pixels, program->element_bytes);
    }
    run_copy(program, step, copy);
}
