/* Usage: thread_traffic MODEL ISA THREADS...
 * Counts the synchronisation and the sharing in one run of `native`, from the plan that it would
 * execute, with equal shares and no stealing. MODEL is a name or a network file, which runs in f16
 * unless it is quantised. The columns are:
 *
 *   barriers        the points at which some thread waits for all others, the end included
 *   waits           the other steps before which some thread waits for any other
 *   shared_bytes    the bytes that one thread writes and another reads
 *   transfer_bytes  the same, counted once for each other thread that reads them
 *   work            the estimated cycles of all threads over those of one: recomputed halos
 *
 * For an irregular copy, such as a transposition, the bytes are an upper bound. */
#include <pthreadpool.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/driver/footprint.h"
#include "kernels/driver/program.h"
#include "kernels/driver/schedule.h"
#include "models/data/workload.h"

enum { MAX_THREADS = 32 };

/* Sets of threads, with one bit for each. */
struct element_state {
    uint32_t writers, readers; /* of its current value */
};

struct traffic {
    size_t barrier_count, wait_count, shared_count, transfer_count;
    double cycles;
};

static struct range get_thread_units(const struct program *program, size_t phase, size_t thread)
{
    return get_equal_share_units(program->schedule->phases[phase].unit_count, thread,
                                 program->thread_count);
}

/* The number of other threads that `thread` waits for within the segment of phase `index`. */
static size_t count_awaited_threads(const struct program *program, size_t index, size_t thread)
{
    size_t count = 0;
    for (size_t other = 0; other < program->thread_count; other++) {
        bool is_awaited = false;
        for (const struct dependency *dependency = program->schedule->phases[index].dependencies;
             dependency; dependency = dependency->next)
            is_awaited |=
                count_common_indices(
                    get_required_units(dependency, get_thread_units(program, index, thread)),
                    get_thread_units(program, dependency->phase, other)) > 0;
        count += is_awaited && other != thread;
    }
    return count;
}

static void count_synchronisation(const struct program *program, size_t index,
                                  struct traffic *traffic)
{
    size_t max_count = 0;
    for (size_t thread = 0; thread < program->thread_count; thread++) {
        size_t count = count_awaited_threads(program, index, thread);
        max_count = MAX(max_count, count);
    }
    if (program->schedule->phases[index].segment == index || max_count + 1 == program->thread_count)
        traffic->barrier_count++;
    else if (max_count)
        traffic->wait_count++;
}

static void record_read(struct element_state *element, uint32_t reader, struct traffic *traffic)
{
    if (!(element->writers & ~reader) || element->readers & reader)
        return;
    traffic->shared_count += !element->readers;
    traffic->transfer_count++;
    element->readers |= reader;
}

static void record_access(const struct program *program, struct element_state *const *storages,
                          const struct access *access, uint32_t threads, bool is_write,
                          struct traffic *traffic)
{
    size_t element_count = count_elements(program->tensors[access->storage].shape);
    for (size_t row = access->rows.first; row < access->rows.end; row++) {
        size_t end = MIN(row * access->stride + access->columns.end, element_count);
        for (size_t i = row * access->stride + access->columns.first; i < end; i++) {
            if (is_write)
                storages[access->storage][i] = (struct element_state){threads};
            else
                record_read(&storages[access->storage][i], threads, traffic);
        }
    }
}

static void count_sharing(const struct program *program, size_t index,
                          struct element_state *const *storages, struct traffic *traffic)
{
    const struct step *steps = program->schedule->phases[index].steps;
    for (size_t thread = 0; thread < program->thread_count; thread++) {
        struct footprint footprint;
        get_footprint(program, steps, steps->group_size, &steps->partition,
                      get_thread_units(program, index, thread), &footprint);
        uint32_t bit = UINT32_C(1) << thread;
        for (size_t i = 0; i < footprint.read_count; i++)
            record_access(program, storages, &footprint.reads[i], bit, false, traffic);
        record_access(program, storages, &footprint.write,
                      steps->partition.is_irregular ? UINT32_MAX : bit, true, traffic);
        traffic->cycles += footprint.cycles;
    }
}

static bool print_traffic(const struct program *program, size_t thread_count,
                          struct cb_error *error)
{
    if (!program->schedule)
        return cb_fail(error, "the network is too small for %zu threads", thread_count);
    struct element_state **storages = calloc(program->tensor_count, sizeof *storages);
    bool ok = storages;
    for (size_t i = 0; ok && i < program->tensor_count; i++) {
        storages[i] = calloc(count_elements(program->tensors[i].shape) + 1, sizeof **storages);
        ok = storages[i];
    }
    struct traffic traffic = {};
    for (size_t i = 0; ok && i < program->schedule->phase_count; i++) {
        count_synchronisation(program, i, &traffic);
        count_sharing(program, i, storages, &traffic);
    }
    double serial_cycles = 0;
    for (size_t i = 0; i < program->step_count; i++)
        serial_cycles += program->steps[i].cycles;
    if (ok)
        printf("%7zu %8zu %5zu %12zu %14zu %5.3f\n", thread_count, traffic.barrier_count,
               traffic.wait_count, traffic.shared_count * program->element_bytes,
               traffic.transfer_count * program->element_bytes, traffic.cycles / serial_cycles);
    for (size_t i = 0; storages && i < program->tensor_count; i++)
        free(storages[i]);
    free((void *)storages);
    return ok || cb_fail(error, "out of memory for the state of each element");
}

static bool plan_and_print(const struct cb_graph *graph, const struct isa *isa, const char *threads,
                           struct cb_error *error)
{
    char *end;
    size_t thread_count = strtoul(threads, &end, 10);
    if (*end || thread_count < 2 || thread_count > MAX_THREADS)
        return cb_fail(error, "THREADS is '%s', expected 2 to %d", threads, MAX_THREADS);
    /* The program never runs, so the pool needs no threads and the graph no buffers. */
    struct cb_target target = {sizeof target, isa->features, .threads = thread_count,
                               .pool = pthreadpool_create(1)};
    struct program *program =
        program_create(kernel_sets, graph, &(struct cb_buffers){sizeof(struct cb_buffers)}, &target,
                       &(struct cb_choice){sizeof(struct cb_choice)}, error);
    bool ok = program && print_traffic(program, thread_count, error);
    program_free(program);
    pthreadpool_destroy(target.pool);
    return ok;
}

static const struct isa *find_isa(const char *name)
{
    const struct isa *isa;
    for (size_t i = 0; (isa = isa_get_by_index(i)) && strcmp(isa->name, name) != 0;)
        i++;
    return isa;
}

int main(int argc, char **argv)
{
    struct cb_error error = {"usage: thread_traffic MODEL ISA THREADS..."};
    const struct isa *isa = argc > 3 ? find_isa(argv[2]) : nullptr;
    struct network network = {};
    struct workload workload = {};
    bool ok = isa && network_load(argv[1], (struct network_resize){}, &network, &error) &&
              (network.whole || cb_fail(&error, "%s is not a whole network", argv[1])) &&
              workload_create(&network,
                              &(struct data_spec){network.is_quantised ? network.dtype : CB_F16},
                              &workload, &error);
    if (ok)
        puts("threads barriers waits shared_bytes transfer_bytes  work");
    for (int i = 3; ok && i < argc; i++)
        ok = plan_and_print(&workload.graph, isa, argv[i], &error);
    workload_free(&workload);
    network_free(&network);
    if (!ok)
        fprintf(stderr, "thread_traffic: %s\n", error.text);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
