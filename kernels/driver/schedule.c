#include "kernels/driver/schedule.h"

#include <math.h>
#include <stdlib.h>

#include "kernels/driver/footprint.h"

/* A task is at least this many times as long as its overhead. */
enum { MIN_TASK_OVERHEAD_RATIO = 40 };

static void get_phase_footprint(const struct program *program, const struct phase *phase,
                                struct range units, struct footprint *footprint)
{
    get_footprint(program, phase->steps, phase->steps->group_size, &phase->steps->partition, units,
                  footprint);
}

/* Returns the most units of any phase. */
static size_t init_phases(const struct program *program, struct schedule *schedule)
{
    size_t segment = 0, max_unit_count = 0;
    const struct step *end = program->steps + program->step_count;
    for (const struct step *steps = program->steps; steps < end; steps += steps->group_size) {
        size_t unit_count = steps->partition.unit_count;
        double cycles = 1;
        for (size_t i = 0; i < steps->group_size; i++)
            cycles += steps[i].cycles;
        double min_fraction = MIN_TASK_OVERHEAD_RATIO * steps->partition.task_overhead / cycles;
        if (steps->starts_segment)
            segment = schedule->phase_count;
        schedule->phases[schedule->phase_count++] = (struct phase){
            .steps = steps,
            .unit_count = unit_count,
            .min_task_units = (size_t)fmax(round(fmin(min_fraction, 1) * (double)unit_count), 1),
            .unit_cycles = cycles / (double)unit_count,
            .segment = segment,
        };
        max_unit_count = MAX(max_unit_count, unit_count);
    }
    return max_unit_count;
}

/* Whether one of the two writes memory that the other accesses. */
static bool has_conflict(const struct footprint *a, const struct footprint *b)
{
    return count_read_elements(a, &b->write) || count_read_elements(b, &a->write) ||
           count_common_elements(&a->write, &b->write);
}

static void get_unit_footprints(const struct program *program, const struct phase *phase,
                                struct footprint *footprints)
{
    for (size_t unit = 0; unit < phase->unit_count; unit++)
        get_phase_footprint(program, phase, (struct range){unit, unit + 1}, &footprints[unit]);
}

/* From the first to the last of `count` units that conflict with `footprint`. */
static struct range find_conflicts(const struct footprint *footprint, const struct footprint *units,
                                   size_t count)
{
    struct range range = {0, count};
    while (range.first < range.end && !has_conflict(footprint, &units[range.first]))
        range.first++;
    while (range.first < range.end && !has_conflict(footprint, &units[range.end - 1]))
        range.end--;
    return range;
}

/* `wholes` has the footprint of each phase, and `buffer` has room for the units of two phases. */
static bool add_dependencies(const struct program *program, struct schedule *schedule, size_t index,
                             const struct footprint *wholes, struct footprint *buffer)
{
    struct phase *phase = &schedule->phases[index];
    struct footprint *earlier_units = buffer + phase->unit_count;
    get_unit_footprints(program, phase, buffer);
    for (size_t i = phase->segment; i < index; i++) {
        if (!has_conflict(&wholes[index - phase->segment], &wholes[i - phase->segment]))
            continue;
        struct dependency *dependency =
            malloc(sizeof *dependency + phase->unit_count * sizeof *dependency->units);
        if (!dependency)
            return false;
        *dependency = (struct dependency){phase->dependencies, i};
        phase->dependencies = dependency;
        get_unit_footprints(program, &schedule->phases[i], earlier_units);
        for (size_t unit = 0; unit < phase->unit_count; unit++)
            dependency->units[unit] =
                find_conflicts(&buffer[unit], earlier_units, schedule->phases[i].unit_count);
    }
    return true;
}

static bool find_dependencies(const struct program *program, struct schedule *schedule,
                              size_t max_unit_count)
{
    struct footprint *wholes = malloc((MAX_SEGMENT_STEPS + 2 * max_unit_count) * sizeof *wholes);
    bool ok = wholes;
    for (size_t i = 0; ok && i < schedule->phase_count; i++) {
        const struct phase *phase = &schedule->phases[i];
        get_phase_footprint(program, phase, (struct range){0, phase->unit_count},
                            &wholes[i - phase->segment]);
        ok = add_dependencies(program, schedule, i, wholes, wholes + MAX_SEGMENT_STEPS);
    }
    free(wholes);
    return ok;
}

static bool init_schedule(const struct program *program, struct schedule *schedule)
{
    size_t thread_count = program->thread_count;
    schedule->phases = calloc(program->step_count, sizeof *schedule->phases);
    if (!schedule->phases)
        return false;
    size_t max_unit_count = init_phases(program, schedule);
    schedule->word_count = divide_up(max_unit_count, UNITS_PER_WORD);
    schedule->queue_stride =
        round_up(schedule->phase_count, CACHE_LINE_BYTES / sizeof *schedule->queues);
    schedule->queues =
        allocate_aligned(thread_count * schedule->queue_stride * sizeof *schedule->queues);
    schedule->complete_units = allocate_aligned(
        round_up(schedule->phase_count * schedule->word_count * sizeof *schedule->complete_units,
                 CACHE_LINE_BYTES));
    schedule->loads = allocate_aligned(thread_count * sizeof *schedule->loads);
    schedule->shares =
        allocate_aligned(round_up(thread_count * sizeof *schedule->shares, CACHE_LINE_BYTES));
    if (!schedule->queues || !schedule->complete_units || !schedule->loads || !schedule->shares)
        return false;
    for (size_t thread = 0; thread < thread_count; thread++)
        schedule->shares[thread] = 1 / (double)thread_count;
    return find_dependencies(program, schedule, max_unit_count);
}

struct schedule *schedule_create(const struct program *program)
{
    struct schedule *schedule = calloc(1, sizeof *schedule);
    if (schedule && init_schedule(program, schedule))
        return schedule;
    schedule_free(schedule);
    return nullptr;
}

void schedule_free(struct schedule *schedule)
{
    if (!schedule)
        return;
    for (struct phase *phase = schedule->phases; phase < schedule->phases + schedule->phase_count;
         phase++) {
        while (phase->dependencies) {
            struct dependency *dependency = phase->dependencies;
            phase->dependencies = dependency->next;
            free(dependency);
        }
    }
    free(schedule->phases);
    free((void *)schedule->queues);
    free((void *)schedule->complete_units);
    free(schedule->loads);
    free(schedule->shares);
    free(schedule);
}
