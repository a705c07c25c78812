#include "bench/verify/impulse_check.h"

#include <math.h>

#include "bench/verify/exact_data.h"
#include "bench/verify/layer_check.h"
#include "bench/verify/tensor_view.h"
#include "bench/verify/winograd.h"
#include "models/data/element.h"
#include "models/data/random.h"

/* One spatial axis of the impulse pattern, which repeats with the size of an input tile. So a tile
 * has the same number of impulses wherever it starts. */
struct impulse_axis {
    int32_t size, dilation, period;
    int32_t interior_begin, interior_end; /* inputs from which every tap reaches an output */
};

static struct impulse_axis make_axis(int32_t tile, int32_t kernel, int32_t dilation,
                                     int32_t padding, int32_t input_size, int32_t output_size)
{
    int32_t lattice_size = (input_size + dilation - 1) / dilation;
    return (struct impulse_axis){
        .size = input_size,
        .dilation = dilation,
        .period = MIN(winograd_get_input_tile(tile, kernel), lattice_size),
        .interior_begin = MAX((kernel - 1) * dilation - padding, 0),
        .interior_end = MIN(output_size - padding, input_size),
    };
}

/* The index after `index` with the same position in the pattern. */
static int32_t advance_on_axis(const struct impulse_axis *axis, int32_t index)
{
    index++;
    return index % axis->dilation ? index : index + (axis->period - 1) * axis->dilation;
}

static bool is_interior(const struct impulse_axis *axis, int32_t index)
{
    return index >= axis->interior_begin && index < axis->interior_end;
}

/* Fills the input slot by slot, and runs whenever it is full. A slot is one position of the
 * pattern: it adds one impulse to each tile and group. */
struct impulse_schedule {
    struct backend_instance *instance;
    struct impulse_axis rows, columns;
    size_t position_count, group_width, slots_per_run, slot_count;
    double amplitude;
    enum outcome outcome;
    struct cb_error *error;
};

static void flush_slots(struct impulse_schedule *schedule)
{
    const struct workload *workload = schedule->instance->workload;
    if (schedule->outcome == OUTCOME_OK && schedule->slot_count > 0)
        schedule->outcome = run_with_tolerance(
            schedule->instance, (struct precision){0, schedule->amplitude / 2}, schedule->error);
    memset(workload->inputs[0], 0, workload->input_bytes[0]);
    schedule->slot_count = 0;
}

static void store_impulses(const struct impulse_schedule *schedule, size_t pixel, size_t channel)
{
    const struct workload *workload = schedule->instance->workload;
    const struct cb_op *op = workload->graph.ops[0];
    struct tensor_view input = {nullptr, op->input_dtypes[0], workload->graph.layout, op->input};
    for (; channel < (size_t)op->input.c; channel += schedule->group_width) {
        size_t index = pixel * (size_t)op->input.c + channel;
        bool negative = random_fraction(workload->data.seed, index) < 0.5;
        element_store(activation_element(input.dtype), workload->inputs[0],
                      tensor_view_get_offset(&input, index),
                      negative ? -schedule->amplitude : schedule->amplitude);
    }
}

/* Sets `channel` of each pixel at `position`. With `distinct`, only of the interior pixels, each of
 * which takes the next channel. Returns the number of pixels. */
static size_t add_slot(struct impulse_schedule *schedule, size_t position, size_t channel,
                       bool distinct)
{
    const struct impulse_axis *rows = &schedule->rows, *columns = &schedule->columns;
    int32_t first_y = (int32_t)position / columns->period % rows->period * rows->dilation;
    int32_t first_x = (int32_t)position % columns->period * columns->dilation;
    size_t pixel_count = 0;
    for (int64_t n = 0; n < schedule->instance->workload->graph.ops[0]->input.n; n++) {
        for (int32_t y = first_y; y < rows->size; y = advance_on_axis(rows, y)) {
            for (int32_t x = first_x; x < columns->size; x = advance_on_axis(columns, x)) {
                if (distinct && !(is_interior(rows, y) && is_interior(columns, x)))
                    continue;
                store_impulses(schedule, (size_t)((n * rows->size + y) * columns->size + x),
                               (channel + (distinct ? pixel_count : 0)) % schedule->group_width);
                pixel_count++;
            }
        }
    }
    if (pixel_count > 0 && ++schedule->slot_count == schedule->slots_per_run)
        flush_slots(schedule);
    return pixel_count;
}

/* Every weight in at least one product, and every pixel in the first and the last channel. */
static void cover_weights_and_pixels(struct impulse_schedule *schedule)
{
    size_t positions = schedule->position_count, width = schedule->group_width;
    for (size_t slot = 0, channel = 0; channel < width; slot++)
        channel += add_slot(schedule, slot % positions, channel, true);
    for (size_t slot = 0; slot < 2 * positions; slot++)
        add_slot(schedule, slot % positions, slot < positions ? 0 : width - 1, false);
}

/* Every product of the convolution. Consecutive slots differ in position and in channel. */
static void cover_all_products(struct impulse_schedule *schedule)
{
    for (size_t shift = 0; shift < schedule->group_width; shift++)
        for (size_t position = 0; position < schedule->position_count; position++)
            add_slot(schedule, position, (shift + position) % schedule->group_width, false);
}

/* The most impulses in a tile for which half a product is still 7 standard deviations. */
static size_t get_slots_per_run(const struct backend_instance *instance, size_t total_slots)
{
    const struct cb_op *op = instance->workload->graph.ops[0];
    size_t count = 1;
    for (; count < total_slots; count++) {
        double next = (double)count + 1;
        if (7 * winograd_get_relative_error(op, &instance->choice, next) * sqrt(next) > 0.5)
            break;
    }
    return count;
}

enum outcome run_impulses(struct backend_instance *instance, struct cb_error *error)
{
    constexpr double max_total_macs = 0x1p29;
    const struct cb_op *op = instance->workload->graph.ops[0];
    const struct cb_conv *conv = &op->conv;
    struct impulse_schedule schedule = {
        .instance = instance,
        .rows = make_axis(instance->choice.tile_h, conv->kernel_h, conv->dilation_h, conv->pad_top,
                          op->input.h, op->output.h),
        .columns = make_axis(instance->choice.tile_w, conv->kernel_w, conv->dilation_w,
                             conv->pad_left, op->input.w, op->output.w),
        .group_width = (size_t)(op->input.c / conv->groups),
        .error = error,
    };
    schedule.position_count = (size_t)schedule.rows.period * (size_t)schedule.columns.period;
    size_t total_slots = schedule.position_count * schedule.group_width;
    schedule.slots_per_run = get_slots_per_run(instance, total_slots);
    schedule.amplitude = get_exact_amplitude(op, MIN(schedule.slots_per_run, op_get_depth(op)));
    flush_slots(&schedule);

    size_t run_count = divide_up(total_slots, schedule.slots_per_run);
    bool has_interior = schedule.rows.interior_begin < schedule.rows.interior_end &&
                        schedule.columns.interior_begin < schedule.columns.interior_end;
    if (has_interior && run_count > 16 &&
        (double)run_count * (double)op_count_macs(op) > max_total_macs)
        cover_weights_and_pixels(&schedule);
    else
        cover_all_products(&schedule);
    flush_slots(&schedule);
    return describe_failure(schedule.outcome, error, "on sparse data from {-%g, 0, %g}",
                            schedule.amplitude, schedule.amplitude);
}
