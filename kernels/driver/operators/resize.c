/* CB_RESIZE_NEAREST and CB_RESIZE_BILINEAR. step->state is a table of the output rows, followed by
 * one of the output columns. Tasks partition the output rows of the whole batch. */
#include <stdlib.h>

#include "kernels/driver/operators/operator.h"
#include "models/graph/resize_coordinates.h"

/* `entry` indexes the rows and then the columns. */
static struct coordinate compute_coordinate(const struct cb_op *op, int64_t entry)
{
    return entry < op->output.h ? get_coordinate(op, CB_AXIS_H, entry)
                                : get_coordinate(op, CB_AXIS_W, entry - op->output.h);
}

static struct range get_source_rows(const struct cb_op *op, size_t row)
{
    struct coordinate coordinate = get_coordinate(op, CB_AXIS_H, (int64_t)row);
    return (struct range){coordinate.index, round_coordinate(CB_ROUND_UP, coordinate) + 1};
}

static struct region get_resize_input_region(const struct step *step, int, struct region region)
{
    return (struct region){map_output_rows(step->op, region.pixels, get_source_rows),
                           region.channels};
}

/* The entries are byte offsets into an input image. */
static bool prepare_nearest(struct program *program, struct step *step, const struct selector *)
{
    const struct cb_op *op = step->op;
    size_t pixel_bytes = get_input_stride(program, step, 0) * program->element_bytes;
    size_t *offsets = step->state =
        calloc((size_t)op->output.h + (size_t)op->output.w, sizeof *offsets);
    for (int32_t i = 0; offsets && i < op->output.h + op->output.w; i++)
        offsets[i] = round_coordinate(op->resize.rounding, compute_coordinate(op, i)) *
                     pixel_bytes * (i < op->output.h ? (size_t)op->input.w : 1);
    return offsets;
}

static void run_nearest(const struct program *program, const struct step *step,
                        const struct task *task)
{
    const struct cb_op *op = step->op;
    const size_t *offsets = step->state;
    size_t height = (size_t)op->output.h, width = (size_t)op->output.w;
    size_t image_pixels = (size_t)op->input.h * (size_t)op->input.w;
    size_t pixel_bytes = (size_t)op->output.c * program->element_bytes;
    size_t stride_bytes = get_output_stride(program, step) * program->element_bytes;
    struct range rows = get_output_rows(step, task);
    const char *last_src = nullptr;
    for (size_t row = rows.first; row < rows.end; row++) {
        const char *src =
            get_input_pixel(program, step, row / height * image_pixels) + offsets[row % height];
        char *dst = get_output_pixel(program, step, row * width);
        struct copy_call call = {src,
                                 dst,
                                 pixel_bytes,
                                 {{1}, {1}, {width, 0, (ptrdiff_t)stride_bytes}},
                                 offsets + height};
        if (src == last_src && stride_bytes == pixel_bytes)
            call = (struct copy_call){
                dst - width * pixel_bytes, dst, width * pixel_bytes, {{1}, {1}, {1}}};
        step->kernel->run_copy(&call);
        last_src = src;
    }
}

static bool prepare_bilinear(struct program *program, struct step *step, const struct selector *)
{
    const struct cb_op *op = step->op;
    size_t row_elements = (size_t)op->output.w * (size_t)op->output.c;
    reserve_scratch(program, 2 * (row_elements + SCRATCH_SLACK_FLOATS) * sizeof(float));
    struct interpolation *table = step->state =
        calloc((size_t)op->output.h + (size_t)op->output.w, sizeof *table);
    for (int32_t i = 0; table && i < op->output.h + op->output.w; i++) {
        struct coordinate coordinate = compute_coordinate(op, i);
        double fraction = (double)coordinate.remainder / (double)coordinate.denominator;
        table[i] = (struct interpolation){
            {(uint32_t)coordinate.index, (uint32_t)round_coordinate(CB_ROUND_UP, coordinate)},
            {(float)(1 - fraction), (float)fraction}};
    }
    return table;
}

static void run_bilinear(const struct program *program, const struct step *step,
                         const struct task *task)
{
    const struct cb_op *op = step->op;
    const struct interpolation *table = step->state;
    size_t height = (size_t)op->output.h;
    struct bilinear_call call = {
        .columns = (size_t)op->output.w,
        .channels = (size_t)op->output.c,
        .x = table + height,
        .input_columns = (size_t)op->input.w,
        .input_stride = get_input_stride(program, step, 0),
        .output_stride = get_output_stride(program, step),
        .scratch = task->scratch,
    };
    struct range rows = get_output_rows(step, task);
    for (size_t row = rows.first; row < rows.end; row += call.rows) {
        call.rows = MIN(rows.end - row, height - row % height);
        call.y = table + row % height;
        call.input =
            get_input_pixel(program, step, row / height * (size_t)op->input.h * call.input_columns);
        call.output = get_output_pixel(program, step, row * call.columns);
        step->kernel->run_bilinear(&call);
    }
}

const struct operator_functions resize_nearest_operator = {
    .select_kernel = select_operator_kernel,
    .prepare = prepare_nearest,
    .get_partition = get_row_partition,
    .get_input_region = get_resize_input_region,
    .run = run_nearest,
};

const struct operator_functions resize_bilinear_operator = {
    .select_kernel = select_operator_kernel,
    .prepare = prepare_bilinear,
    .get_partition = get_row_partition,
    .get_input_region = get_resize_input_region,
    .run = run_bilinear,
};
