/* Runs many phases in one dispatch of the thread pool.
 *
 * Each thread has a share of the units of every phase, in proportion to its speed in the recent
 * runs. It claims them in tasks of decreasing size, phase by phase. While its next task is blocked,
 * it steals from the other end of the other threads' shares of earlier phases. A task is claimed
 * only when it is ready, so any one thread can finish the run without the others. */
#include <math.h>
#include <pthreadpool.h>
#include <sched.h>
#include <time.h>

#include "kernels/driver/schedule.h"

/* In polls of a blocked task. A thread steals only after a short wait, so that it rarely takes a
 * task whose owner is about to start it. */
enum { STEAL_INTERVAL = 16, YIELD_INTERVAL = 4096 };

struct dispatch {
    const struct program *program;
    struct range phases;
};

struct worker {
    const struct program *program;
    const struct schedule *schedule;
    size_t thread;
    size_t end_phase;
    size_t complete_phases;      /* all phases before this index are known to be complete */
    size_t last_phase, last_end; /* of the previous task */
    size_t poll_count;           /* since the previous task of its own */
    bool is_idle;
    struct thread_load load; /* while not idle, busy_ns lacks the current time */
};

enum claim_result { CLAIM_EMPTY, CLAIM_BLOCKED, CLAIM_RAN };

static void set_idle(struct worker *worker, bool is_idle)
{
    if (worker->is_idle == is_idle)
        return;
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    double now_ns = (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
    worker->load.busy_ns += is_idle ? now_ns : -now_ns;
    worker->is_idle = is_idle;
}

static _Atomic uint32_t *get_queue(const struct schedule *schedule, size_t thread, size_t phase)
{
    return &schedule->queues[thread * schedule->queue_stride + phase];
}

static uint32_t pack_units(struct range units)
{
    return (uint32_t)(units.first | units.end << 16);
}

static struct range load_units(const struct schedule *schedule, size_t thread, size_t phase)
{
    uint32_t packed =
        atomic_load_explicit(get_queue(schedule, thread, phase), memory_order_relaxed);
    return (struct range){packed & UINT16_MAX, packed >> 16};
}

static _Atomic uint64_t *get_unit_word(const struct schedule *schedule, size_t phase, size_t unit)
{
    return &schedule->complete_units[phase * schedule->word_count + unit / UNITS_PER_WORD];
}

/* Removes from `units` those in the word of the first one, and returns their bits. */
static uint64_t pop_unit_bits(struct range *units)
{
    size_t shift = units->first % UNITS_PER_WORD;
    size_t count = MIN(get_range_size(*units), UNITS_PER_WORD - shift);
    units->first += count;
    return UINT64_MAX >> (UNITS_PER_WORD - count) << shift;
}

static bool are_units_complete(const struct schedule *schedule, size_t phase, struct range units)
{
    while (get_range_size(units)) {
        uint64_t word =
            atomic_load_explicit(get_unit_word(schedule, phase, units.first), memory_order_acquire);
        if (pop_unit_bits(&units) & ~word)
            return false;
    }
    return true;
}

static void mark_units_complete(const struct schedule *schedule, size_t phase, struct range units)
{
    while (get_range_size(units)) {
        _Atomic uint64_t *word = get_unit_word(schedule, phase, units.first);
        atomic_fetch_or_explicit(word, pop_unit_bits(&units), memory_order_release);
    }
}

/* Whether all phases before `end` are complete. */
static bool advance_complete_phases(struct worker *worker, size_t end)
{
    for (; worker->complete_phases < end; worker->complete_phases++) {
        size_t unit_count = worker->schedule->phases[worker->complete_phases].unit_count;
        if (!are_units_complete(worker->schedule, worker->complete_phases,
                                (struct range){0, unit_count}))
            return false;
    }
    return true;
}

static bool is_task_ready(struct worker *worker, const struct phase *phase, struct range units)
{
    if (!advance_complete_phases(worker, phase->segment))
        return false;
    for (const struct dependency *dependency = phase->dependencies; dependency;
         dependency = dependency->next)
        if (dependency->phase >= worker->complete_phases &&
            !are_units_complete(worker->schedule, dependency->phase,
                                get_required_units(dependency, units)))
            return false;
    return true;
}

/* Moves the next task from `units`, the rest of the share of `owner`, to the result.
 *
 * Odd threads work backwards, so two neighbours either both start or both end at their boundary:
 * the rows that one needs from the other are then complete well before it needs them. A fused group
 * always runs forwards, to keep its line buffers from one task to the next. */
static struct range pop_task(const struct phase *phase, size_t owner, bool is_stolen,
                             struct range *units)
{
    size_t remaining = get_range_size(*units);
    size_t min_count = is_stolen ? divide_up(phase->min_task_units, 2) : phase->min_task_units;
    size_t count = MAX(is_stolen ? remaining / 2 : remaining * 2 / 3, min_count);
    if (count + min_count > remaining)
        count = remaining >= 2 * min_count ? remaining - min_count : remaining;
    bool runs_backwards = owner % 2 && phase->steps->group_size == 1;
    if (runs_backwards != is_stolen) {
        units->end -= count;
        return (struct range){units->end, units->end + count};
    }
    units->first += count;
    return (struct range){units->first - count, units->first};
}

static void set_next_task(const struct worker *worker, size_t index, struct task *task)
{
    for (size_t i = index; i < MIN(index + 2, worker->end_phase) && !task->next_step; i++) {
        const struct phase *phase = &worker->schedule->phases[i];
        struct range units = load_units(worker->schedule, worker->thread, i);
        if (get_range_size(units)) {
            task->next_step = phase->steps;
            task->next_units = pop_task(phase, worker->thread, false, &units);
        }
    }
}

/* Runs the next task from the share of `owner` of phase `index`, if there is one and it is ready.
 */
static enum claim_result run_next_task(struct worker *worker, size_t index, size_t owner)
{
    const struct phase *phase = &worker->schedule->phases[index];
    struct range rest = load_units(worker->schedule, owner, index);
    if (!get_range_size(rest))
        return CLAIM_EMPTY;
    uint32_t expected = pack_units(rest);
    struct range units = pop_task(phase, owner, owner != worker->thread, &rest);
    if (!is_task_ready(worker, phase, units) ||
        !atomic_compare_exchange_strong_explicit(get_queue(worker->schedule, owner, index),
                                                 &expected, pack_units(rest), memory_order_relaxed,
                                                 memory_order_relaxed))
        return CLAIM_BLOCKED;
    set_idle(worker, false);
    struct task task = init_task(worker->program, phase->steps, units, worker->thread);
    task.is_continuation = worker->last_phase == index && worker->last_end == units.first;
    set_next_task(worker, index, &task);
    run_task(worker->program, phase->steps, &task);
    mark_units_complete(worker->schedule, index, units);
    worker->last_phase = index;
    worker->last_end = units.end;
    worker->load.cycles += phase->unit_cycles * (double)get_range_size(units);
    return CLAIM_RAN;
}

/* Runs another thread's task from the oldest phase before `end` that has a ready one. The first
 * victim is the neighbour whose share ends next to this thread's. */
static enum claim_result steal_task(struct worker *worker, size_t end)
{
    size_t thread_count = worker->program->thread_count;
    enum claim_result result = CLAIM_EMPTY;
    advance_complete_phases(worker, end);
    for (size_t index = worker->complete_phases; index < end; index++) {
        if (worker->schedule->phases[index].segment > worker->complete_phases)
            return CLAIM_BLOCKED;
        for (size_t distance = 1; distance < 2 * thread_count; distance++) {
            size_t victim = worker->thread ^ distance;
            enum claim_result claim =
                victim < thread_count ? run_next_task(worker, index, victim) : CLAIM_EMPTY;
            if (claim == CLAIM_RAN)
                return claim;
            result = MAX(result, claim);
        }
    }
    return result;
}

static void relax_cpu(void)
{
#ifdef __x86_64__
    __builtin_ia32_pause();
#elifdef __aarch64__
    __asm__ volatile("isb"); /* YIELD does not delay a core without SMT. */
#endif
}

/* Waits briefly, or runs a task of a phase before `end`. Returns false if it finds none left. */
static bool wait_or_steal(struct worker *worker, size_t end)
{
    set_idle(worker, true);
    enum claim_result result = CLAIM_BLOCKED;
    if (++worker->poll_count % STEAL_INTERVAL == 0)
        result = steal_task(worker, end);
    if (result == CLAIM_RAN)
        worker->poll_count = STEAL_INTERVAL - 1;
    else if (worker->poll_count % YIELD_INTERVAL == 0)
        sched_yield(); /* The thread that it waits for may need this CPU. */
    else if (result == CLAIM_BLOCKED)
        relax_cpu();
    return result != CLAIM_EMPTY;
}

static void run_worker(void *context, size_t thread)
{
    const struct dispatch *dispatch = context;
    struct worker worker = {
        .program = dispatch->program,
        .schedule = dispatch->program->schedule,
        .thread = thread,
        .end_phase = dispatch->phases.end,
        .complete_phases = dispatch->phases.first,
        .last_phase = SIZE_MAX,
        .is_idle = true,
    };
    for (size_t index = dispatch->phases.first; index < worker.end_phase;) {
        enum claim_result result = run_next_task(&worker, index, thread);
        if (result == CLAIM_EMPTY)
            index++;
        else if (result == CLAIM_BLOCKED)
            wait_or_steal(&worker, index);
        else
            worker.poll_count = 0;
    }
    worker.poll_count = STEAL_INTERVAL - 1;
    while (wait_or_steal(&worker, worker.end_phase))
        continue;
    worker.schedule->loads[thread] = worker.load;
}

static void fill_queues(const struct program *program, struct range phases)
{
    const struct schedule *schedule = program->schedule;
    double begin = 0;
    for (size_t thread = 0; thread < program->thread_count; thread++) {
        double end = thread + 1 < program->thread_count ? begin + schedule->shares[thread] : 1;
        for (size_t i = phases.first; i < phases.end; i++)
            atomic_store_explicit(
                get_queue(schedule, thread, i),
                pack_units(get_share_units(schedule->phases[i].unit_count, begin, end)),
                memory_order_relaxed);
        begin = end;
    }
    for (size_t i = phases.first * schedule->word_count; i < phases.end * schedule->word_count; i++)
        atomic_store_explicit(&schedule->complete_units[i], 0, memory_order_relaxed);
}

/* In estimated cycles per nanosecond; 0 if the thread ran no task. */
static double get_speed(const struct thread_load *load)
{
    return load->busy_ns > 0 ? load->cycles / load->busy_ns : 0;
}

/* The step is limited, so that one preemption moves little data, and every thread keeps a share, so
 * that its speed is measured again. */
void update_shares(const struct program *program)
{
    const double rate = 0.25, min_share = 0.1 / (double)program->thread_count;
    const struct thread_load *loads = program->schedule->loads;
    double *shares = program->schedule->shares, total_speed = 0, measured_share = 0, total = 0;
    for (size_t thread = 0; thread < program->thread_count; thread++) {
        total_speed += get_speed(&loads[thread]);
        measured_share += get_speed(&loads[thread]) > 0 ? shares[thread] : 0;
    }
    for (size_t thread = 0; thread < program->thread_count; thread++) {
        double speed = get_speed(&loads[thread]), share = shares[thread];
        double target = speed > 0 ? speed / total_speed * measured_share : share;
        target = MIN(MAX(target, share / 2), share * 2);
        total += shares[thread] = MAX(share + rate * (target - share), min_share);
    }
    for (size_t thread = 0; thread < program->thread_count; thread++)
        shares[thread] /= total;
}

void dispatch_phases(const struct program *program, struct range phases)
{
    fill_queues(program, phases);
    pthreadpool_parallelize_1d(program->pool, run_worker, &(struct dispatch){program, phases},
                               program->thread_count, 0);
    update_shares(program);
}
