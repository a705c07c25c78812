/* Depth-first execution of consecutive convolutions, typically expand, depthwise and project. They
 * pass a few rows at a time through line buffers, so that large intermediate tensors stay in cache.
 */
#include <string.h>

#include "kernels/driver/algorithms/algorithm.h"
#include "kernels/driver/plan.h"

enum {
    MIN_FUSED_TENSOR_BYTES = 512 << 10, /* a tensor up to this size stays in L2 without fusion */
    LINE_BUFFER_BYTES = 256 << 10,      /* for all line buffers of a group */
};

/* It precedes the first line buffer in the scratch, which is the input of the last step, and
 * persists from a task to its continuation. */
struct line_buffer_state {
    alignas(CACHE_LINE_BYTES) struct range rows[MAX_GROUP_SIZE]; /* in the buffer of each step */
};

static size_t get_output_row_bytes(const struct step *step)
{
    return (size_t)step->op->output.w * (size_t)step->op->output.c * step->conv.element_bytes;
}

bool can_fuse_with_next(const struct program *program, const struct step *step)
{
    const struct step *next = step + 1;
    if (next == program->steps + program->step_count || !is_conv_step(step) ||
        !is_conv_step(next) || next->inputs[0] != step->output ||
        program->tensors[step->output].reader_count != 1 ||
        step->conv.selection.algorithm->is_transformed ||
        next->conv.selection.algorithm->is_transformed)
        return false;
    /* Every iteration reads all the weights again, so they have to be small. */
    return step->conv.weight_bytes + next->conv.weight_bytes < LINE_BUFFER_BYTES / 2;
}

size_t count_required_group_steps(const struct program *program, const struct step *steps)
{
    const struct step *last = steps;
    while (last < steps + MAX_GROUP_SIZE - 1 && can_fuse_with_next(program, last) &&
           (size_t)last->op->output.h * get_output_row_bytes(last) > MIN_FUSED_TENSOR_BYTES)
        last++;
    return (size_t)(last - steps) + 1;
}

void plan_fused_groups(struct program *program)
{
    const struct step *end = program->steps + program->step_count;
    for (struct step *steps = program->steps; steps < end; steps += steps->group_size) {
        steps->group_size = count_required_group_steps(program, steps);
        steps->partition = make_serial_partition();
        steps->starts_segment = true;
    }
}

/* Sizes the line buffers for `row_count` rows of the group's output. Returns their total bytes. */
static size_t lay_out_line_buffers(struct step *steps, size_t row_count)
{
    size_t bytes = sizeof(struct line_buffer_state);
    steps[steps->group_size - 1].line_buffer_rows = row_count;
    for (struct step *step = steps + steps->group_size - 1; step-- > steps;) {
        struct conv_axis y = get_y_axis(step[1].op);
        row_count = MIN(get_input_extent(&y, row_count), (size_t)y.input_size);
        step->line_buffer_rows = row_count;
        step->line_buffer_offset = bytes;
        bytes += round_up(row_count * get_output_row_bytes(step), CACHE_LINE_BYTES);
    }
    return bytes;
}

/* Chooses the most rows per iteration that fit in LINE_BUFFER_BYTES, in whole tiles. */
static size_t plan_line_buffers(struct step *steps, size_t thread_count)
{
    size_t row_step = 1;
    for (size_t i = 0; i < steps->group_size; i++)
        if (steps[i].conv.row_step)
            row_step = steps[i].conv.row_step;
    size_t task_rows = divide_up((size_t)steps[steps->group_size - 1].op->output.h, thread_count);
    size_t row_count = row_step;
    while (row_count < task_rows && lay_out_line_buffers(steps, row_count + row_step) <=
                                        sizeof(struct line_buffer_state) + LINE_BUFFER_BYTES)
        row_count += row_step;
    return lay_out_line_buffers(steps, row_count);
}

void plan_scratch(struct program *program)
{
    const struct step *end = program->steps + program->step_count;
    for (struct step *steps = program->steps; steps < end; steps += steps->group_size) {
        size_t size = steps->group_size, scratch_bytes = 0;
        for (size_t i = 0; i < size; i++)
            scratch_bytes = MAX(scratch_bytes, steps[i].conv.scratch_bytes);
        if (size > 1) {
            size_t line_buffer_bytes = plan_line_buffers(steps, program->thread_count);
            for (size_t i = 0; i < size; i++)
                steps[i].line_buffer_offset += scratch_bytes;
            scratch_bytes += line_buffer_bytes;
        }
        program->scratch_bytes = MAX(program->scratch_bytes, scratch_bytes);
    }
}

/* Moves a line buffer from the rows `buffered` to the rows `required`, and keeps the rows that they
 * have in common. Returns the rows that remain to be computed. */
static struct range advance_line_buffer(char *buffer, size_t row_bytes, struct range *buffered,
                                        struct range required)
{
    struct range missing = required;
    if (required.first < buffered->end) {
        missing.first = buffered->end;
        memmove(buffer, buffer + (required.first - buffered->first) * row_bytes,
                (buffered->end - required.first) * row_bytes);
    }
    *buffered = required;
    return missing;
}

/* Computes `rows` of the group's output for `image`. buffered[i] is the rows that are in the line
 * buffer of step i. */
static void run_iteration(const struct program *program, const struct step *steps, char *scratch,
                          size_t image, struct range rows, struct range *buffered)
{
    struct range missing[MAX_GROUP_SIZE];
    size_t last = steps->group_size - 1, first = last;
    for (missing[last] = rows; first > 0; first--) {
        const struct step *producer = &steps[first - 1];
        struct conv_axis y = get_y_axis(steps[first].op);
        missing[first - 1] = advance_line_buffer(
            scratch + producer->line_buffer_offset, get_output_row_bytes(producer),
            &buffered[first - 1], get_input_range(&y, missing[first]));
        if (!get_range_size(missing[first - 1]))
            break;
    }
    for (size_t i = first; i <= last; i++) {
        const struct cb_op *op = steps[i].op;
        size_t width = (size_t)op->output.w, top = image * (size_t)op->output.h;
        struct conv_task conv_task = init_conv_task(program, &steps[i], scratch);
        conv_task.pixels =
            (struct range){(top + missing[i].first) * width, (top + missing[i].end) * width};
        if (i > 0) {
            conv_task.input = scratch + steps[i - 1].line_buffer_offset;
            conv_task.input_origin =
                (image * (size_t)op->input.h + buffered[i - 1].first) * (size_t)op->input.w;
        }
        if (i < last) {
            conv_task.output = scratch + steps[i].line_buffer_offset;
            conv_task.output_origin = (top + buffered[i].first) * width;
        }
        run_conv_task(program, &steps[i], &conv_task);
    }
}

void run_fused_group(const struct program *program, const struct step *steps,
                     const struct task *task)
{
    const struct step *last = &steps[steps->group_size - 1];
    size_t height = (size_t)last->op->output.h, row_step = last->line_buffer_rows;
    struct range rows = get_outer_range(task->region.pixels, (size_t)last->op->output.w);
    struct line_buffer_state *state =
        (struct line_buffer_state *)((char *)task->scratch + last[-1].line_buffer_offset) - 1;
    for (size_t image = rows.first / height; image * height < rows.end; image++) {
        size_t top = image * height, end = MIN(rows.end - top, height);
        if (!task->is_continuation || rows.first <= top)
            *state = (struct line_buffer_state){};
        for (size_t row = MAX(rows.first, top) - top; row < end; row += row_step)
            run_iteration(program, steps, task->scratch, image,
                          (struct range){row, MIN(row + row_step, end)}, state->rows);
    }
}
