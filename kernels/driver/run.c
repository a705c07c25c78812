/* Runs a program: in order on the calling thread, or through the scheduler. */
#include "kernels/driver/operators/operator.h"
#include "kernels/driver/program.h"
#include "kernels/driver/schedule.h"

struct task init_task(const struct program *program, const struct step *steps, struct range units,
                      size_t thread)
{
    struct cb_shape shape = program->tensors[steps[steps->group_size - 1].output].shape;
    return (struct task){
        .units = units,
        .region = get_unit_region(&steps->partition, shape, units),
        .scratch = program->scratch + thread * program->scratch_bytes,
    };
}

void run_task(const struct program *program, const struct step *steps, const struct task *task)
{
    if (steps->group_size > 1)
        run_fused_group(program, steps, task);
    else
        steps->functions->run(program, steps, task);
}

static void run_whole_group(const struct program *program, const struct step *steps)
{
    struct task task = init_task(program, steps, (struct range){0, 1}, 0);
    const struct step *next = steps + steps->group_size;
    if (next < program->steps + program->step_count) {
        task.next_step = next;
        task.next_units = (struct range){0, next->partition.unit_count};
    }
    run_task(program, steps, &task);
}

/* A dispatch spans the phases from a partitioned one to the last before a step that needs the pool
 * for itself. Returns the end of the dispatch that starts at `first`, or `first` if none does. */
static size_t find_dispatch_end(const struct schedule *schedule, size_t first)
{
    size_t end = first;
    if (schedule->phases[first].unit_count == 1)
        return end;
    for (size_t i = first;
         i < schedule->phase_count && !schedule->phases[i].steps->functions->uses_pool; i++)
        if (schedule->phases[i].unit_count > 1)
            end = i + 1;
    return end;
}

void program_run(const struct program *program)
{
    const struct schedule *schedule = program->schedule;
    if (!schedule) {
        const struct step *end = program->steps + program->step_count;
        for (const struct step *steps = program->steps; steps < end; steps += steps->group_size)
            run_whole_group(program, steps);
        return;
    }
    for (size_t first = 0; first < schedule->phase_count;) {
        size_t end = find_dispatch_end(schedule, first);
        if (end == first)
            run_whole_group(program, schedule->phases[end++].steps);
        else
            dispatch_phases(program, (struct range){first, end});
        first = end;
    }
}
