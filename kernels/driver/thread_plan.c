/* Chooses the fused groups and the partition of each, for all steps together, and finds the
 * barriers.
 *
 * A group costs the cycles of its largest share, plus the bytes that its threads read from each
 * other, plus its synchronisation. That depends on the partitions of the earlier steps whose
 * outputs it reads. The search is a Viterbi search whose state is those partitions. */
#include <math.h>
#include <stdlib.h>

#include "kernels/driver/footprint.h"
#include "kernels/driver/operators/operator.h"

/* In cycles. Waking the pool and waiting for it costs 400 to 4,000, depending on the topology. */
enum { DISPATCH_CYCLES = 4000, BARRIER_CYCLES = 1500, WAIT_CYCLES = 300, TASK_CYCLES = 300 };

enum {
    KIND_BITS = 2,
    HISTORY_STEPS = 64 / KIND_BITS, /* the cost of reading an older output is ignored */
    MAX_STATES = 32,
};
static_assert(PARTITION_KIND_COUNT <= 1 << KIND_BITS);

/* The cheapest plan of the steps before some index that ends with `history`. */
struct state {
    uint64_t history; /* the kind of each step whose output is still to be read, latest first */
    double cycles;
    uint8_t parent, group_size, kind; /* the previous state, and the last group */
};

struct search_node {
    struct partition partitions[PARTITION_KIND_COUNT]; /* unit_count is 0 if unsupported */
    size_t last_reader;
    size_t state_count;
    struct state states[MAX_STATES];
};

struct search {
    struct program *program;
    struct search_node *nodes;    /* one per step, and one for the end */
    struct footprint *footprints; /* of each thread's share of the group under consideration */
    bool is_irregular;            /* that group's partition is */
};

/* The time that one byte from another core adds to a step whose threads read concurrently. A cache
 * line moves twice: to its reader, and back when it is next written. More cores are further apart,
 * and contend for one interconnect. */
static double get_transfer_cycles(size_t thread_count)
{
    enum { LINE_CYCLES_PER_OTHER_THREAD = 100, MAX_LINE_CYCLES = 400 };
    size_t line_cycles = MIN((thread_count - 1) * LINE_CYCLES_PER_OTHER_THREAD, MAX_LINE_CYCLES);
    return (double)line_cycles / CACHE_LINE_BYTES / (double)thread_count;
}

static struct partition get_step_partition(const struct program *program, const struct step *step,
                                           enum partition_kind kind)
{
    enum { MIN_THREAD_UNITS = 2, MAX_THREAD_UNITS = 16, TARGET_UNITS = 128 };
    if (kind == PARTITION_NONE)
        return make_serial_partition();
    if (!step->functions->get_partition)
        return (struct partition){};
    struct partition partition = step->functions->get_partition(program, step, kind);
    size_t thread_units =
        MIN(MAX(TARGET_UNITS / program->thread_count, MIN_THREAD_UNITS), MAX_THREAD_UNITS);
    partition.kind = kind;
    partition.unit_count = MIN(partition.grain_count, thread_units * program->thread_count);
    partition.task_overhead += TASK_CYCLES;
    return partition.unit_count > 1 ? partition : (struct partition){};
}

/* A group has the partition of its last step, and the overhead of all of them. */
static struct partition get_group_partition(const struct search *search, size_t first,
                                            size_t group_size, enum partition_kind kind)
{
    struct partition partition = search->nodes[first + group_size - 1].partitions[kind];
    for (size_t i = first; i + 1 < first + group_size; i++)
        partition.task_overhead += search->nodes[i].partitions[kind].task_overhead;
    return partition;
}

/* Sets search->footprints, and returns the cycles of the largest share. */
static double set_footprints(struct search *search, size_t first, size_t group_size,
                             const struct partition *partition)
{
    const struct program *program = search->program;
    double max_cycles = 0;
    for (size_t thread = 0; thread < program->thread_count; thread++) {
        get_footprint(program, &program->steps[first], group_size, partition,
                      get_equal_share_units(partition->unit_count, thread, program->thread_count),
                      &search->footprints[thread]);
        max_cycles = fmax(max_cycles, search->footprints[thread].cycles);
    }
    search->is_irregular = partition->is_irregular;
    return max_cycles + partition->task_overhead;
}

/* What the threads of search->footprints read from the other threads of an earlier step. */
struct transfer {
    double bytes;
    bool needs_barrier; /* one of them reads from every unit */
};

static struct access get_unit_write(const struct program *program, const struct step *step,
                                    const struct partition *partition, struct range units)
{
    struct cb_shape shape = program->tensors[step->output].shape;
    return get_access(program, step->output,
                      get_range_size(units) ? get_unit_region(partition, shape, units)
                                            : (struct region){});
}

static struct transfer estimate_transfer(const struct search *search, const struct step *producer,
                                         const struct partition *partition)
{
    const struct program *program = search->program;
    size_t count = partition->unit_count;
    struct access whole = get_unit_write(program, producer, partition, (struct range){0, count}),
                  first = get_unit_write(program, producer, partition, (struct range){0, 1}),
                  last = get_unit_write(program, producer, partition,
                                        (struct range){count - 1, count});
    struct transfer transfer = {};
    for (size_t thread = 0; thread < program->thread_count; thread++) {
        const struct footprint *reader = &search->footprints[thread];
        size_t read_count = count_read_elements(reader, &whole);
        if (!read_count)
            continue;
        struct access own =
            get_unit_write(program, producer, partition,
                           get_equal_share_units(count, thread, program->thread_count));
        read_count -= MIN(count_read_elements(reader, &own), read_count);
        transfer.bytes += (double)(read_count * program->element_bytes);
        transfer.needs_barrier |=
            count > 1 && count_read_elements(reader, &first) && count_read_elements(reader, &last);
    }
    /* The footprint of an irregular unit is the whole input, of which it reads only its part. */
    if (search->is_irregular)
        transfer.bytes /= (double)program->thread_count;
    return transfer;
}

/* Whether the group of search->footprints reads the storage that `producer` writes. */
static bool reads_output_storage(const struct search *search, const struct step *producer)
{
    size_t storage = get_storage_id(search->program, producer->output);
    for (size_t thread = 0; thread < search->program->thread_count; thread++)
        for (size_t i = 0; i < search->footprints[thread].read_count; i++)
            if (search->footprints[thread].reads[i].storage == storage)
                return true;
    return false;
}

static void init_nodes(struct search *search)
{
    const struct program *program = search->program;
    for (size_t i = 0; i < program->step_count; i++) {
        for (enum partition_kind kind = 0; kind < PARTITION_KIND_COUNT; kind++)
            search->nodes[i].partitions[kind] =
                get_step_partition(program, &program->steps[i], kind);
        set_footprints(search, i, 1, &search->nodes[i].partitions[PARTITION_NONE]);
        for (size_t producer = i - MIN(i, HISTORY_STEPS); producer < i; producer++)
            if (reads_output_storage(search, &program->steps[producer]))
                search->nodes[producer].last_reader = i;
    }
    search->nodes->state_count = 1;
}

/* The bits of a history before step `index` that can affect it or a later step. */
static uint64_t get_history_mask(const struct search *search, size_t index)
{
    uint64_t mask = 0;
    for (size_t age = 0; age < MIN(index, HISTORY_STEPS); age++)
        if (search->nodes[index - 1 - age].last_reader >= index)
            mask |= (uint64_t)((1 << KIND_BITS) - 1) << age * KIND_BITS;
    return mask;
}

/* Keeps the cheaper of two states with one history. A full node drops its most expensive state. */
static void insert_state(struct search_node *node, struct state state)
{
    size_t index = 0, worst = 0;
    for (; index < node->state_count && node->states[index].history != state.history; index++)
        if (node->states[index].cycles > node->states[worst].cycles)
            worst = index;
    if (index == MAX_STATES)
        index = worst;
    if (index == node->state_count)
        node->states[node->state_count++] = state;
    else if (state.cycles < node->states[index].cycles)
        node->states[index] = state;
}

/* Threads that split the channels share up to one cache line per pixel at each boundary. */
static double estimate_false_sharing_bytes(const struct program *program, const struct step *step,
                                           const struct partition *partition)
{
    if (partition->kind != PARTITION_CHANNELS)
        return 0;
    size_t boundary_count = MIN(partition->unit_count, program->thread_count) - 1;
    return (double)(boundary_count * count_pixels(program->tensors[step->output].shape)) *
           CACHE_LINE_BYTES / 2;
}

/* Extends every state before step `first` with one group. */
static void extend_states(struct search *search, size_t first, size_t group_size,
                          enum partition_kind kind)
{
    const struct program *program = search->program;
    const struct search_node *node = &search->nodes[first];
    struct partition partition = get_group_partition(search, first, group_size, kind);
    if (!partition.unit_count)
        return;
    double cycles = set_footprints(search, first, group_size, &partition);
    double own_bytes = estimate_false_sharing_bytes(program, &program->steps[first], &partition);

    struct transfer transfers[HISTORY_STEPS][PARTITION_KIND_COUNT] = {};
    size_t age_count = 0;
    for (size_t age = 0; age < MIN(first, HISTORY_STEPS); age++) {
        const struct step *producer = &program->steps[first - 1 - age];
        const struct search_node *source = &search->nodes[first - 1 - age];
        if (source->last_reader < first || !reads_output_storage(search, producer))
            continue;
        age_count = age + 1;
        for (size_t i = 0; i < PARTITION_KIND_COUNT; i++)
            if (source->partitions[i].unit_count)
                transfers[age][i] = estimate_transfer(search, producer, &source->partitions[i]);
    }

    uint64_t mask = get_history_mask(search, first + group_size);
    for (size_t i = 0; i < node->state_count; i++) {
        uint64_t history = node->states[i].history;
        struct transfer total = {};
        for (size_t age = 0; age < age_count; age++) {
            struct transfer transfer =
                transfers[age][(history >> age * KIND_BITS) % (1 << KIND_BITS)];
            total.bytes += transfer.bytes;
            total.needs_barrier |= transfer.needs_barrier;
        }
        double wait_cycles = total.needs_barrier ? BARRIER_CYCLES
                             : total.bytes > 0   ? WAIT_CYCLES
                                                 : 0;
        double transfer_cycles =
            (total.bytes + own_bytes) * get_transfer_cycles(program->thread_count);
        insert_state(&search->nodes[first + group_size],
                     (struct state){(history << group_size * KIND_BITS | kind) & mask,
                                    node->states[i].cycles + cycles + wait_cycles + transfer_cycles,
                                    (uint8_t)i, (uint8_t)group_size, (uint8_t)kind});
    }
}

/* Tries every group that starts at step `first`. Beyond the steps that are fused in any case,
 * threads may fuse more: each then computes its halo rows instead of reading its neighbours'. */
static void try_groups(struct search *search, size_t first)
{
    const struct program *program = search->program;
    const struct step *steps = &program->steps[first];
    size_t min_size = count_required_group_steps(program, steps);
    extend_states(search, first, min_size, PARTITION_NONE);
    if (min_size == 1) {
        extend_states(search, first, 1, PARTITION_PIXELS);
        extend_states(search, first, 1, PARTITION_CHANNELS);
    }
    for (size_t size = min_size; size <= MAX_GROUP_SIZE; size++) {
        if (size == MAX_GROUP_SIZE || count_required_group_steps(program, &steps[size - 1]) == 1)
            extend_states(search, first, size, PARTITION_ROWS);
        if (!can_fuse_with_next(program, &steps[size - 1]))
            break;
    }
}

/* No output is read after the last step, so there is one final state. */
static void apply_best_plan(const struct search *search)
{
    struct program *program = search->program;
    for (size_t end = program->step_count, index = 0; end > 0;) {
        struct state state = search->nodes[end].states[index];
        for (size_t i = 0; i < state.group_size; i++)
            program->steps[--end].group_size = 0;
        program->steps[end].group_size = state.group_size;
        program->steps[end].partition =
            get_group_partition(search, end, state.group_size, state.kind);
        index = state.parent;
    }
}

/* A segment ends where a thread needs the results of all threads in any case. */
static void find_barriers(struct search *search)
{
    struct step *steps = search->program->steps;
    for (size_t i = 0, segment = 0; i < search->program->step_count; i += steps[i].group_size) {
        bool is_barrier = i == 0 || i - segment >= MAX_SEGMENT_STEPS ||
                          steps[i].functions->uses_pool || steps[i - 1].functions->uses_pool;
        set_footprints(search, i, steps[i].group_size, &steps[i].partition);
        for (size_t j = segment; j < i && !is_barrier; j += steps[j].group_size) {
            const struct step *producer = &steps[j + steps[j].group_size - 1];
            is_barrier = reads_output_storage(search, producer) &&
                         estimate_transfer(search, producer, &steps[j].partition).needs_barrier;
        }
        steps[i].starts_segment = is_barrier;
        segment = is_barrier ? i : segment;
    }
}

bool plan_threads(struct program *program)
{
    if (program->thread_count == 1)
        return true;
    double serial_cycles = 0;
    for (size_t i = 0; i < program->step_count; i++)
        serial_cycles += program->steps[i].cycles;
    struct search search = {program, calloc(program->step_count + 1, sizeof *search.nodes),
                            calloc(program->thread_count, sizeof *search.footprints)};
    bool ok = search.nodes && search.footprints;
    if (ok) {
        init_nodes(&search);
        for (size_t i = 0; i < program->step_count; i++)
            if (search.nodes[i].state_count)
                try_groups(&search, i);
        if (search.nodes[program->step_count].states->cycles + DISPATCH_CYCLES < serial_cycles) {
            apply_best_plan(&search);
            find_barriers(&search);
        } else {
            program->thread_count = 1;
        }
    }
    free(search.nodes);
    free(search.footprints);
    return ok;
}
