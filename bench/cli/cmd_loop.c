/* Keeps a worker running one case, for `convbench annotate` to sample.
 *
 * It takes the options of `ab`; with none that names a side, it has one side. For each side it
 * verifies the case, prints one line of JSON, and loops the case until it reads a byte from stdin.
 * The line has the case's "name", its "executable" and "kernel", the "time_ns" of an iteration, the
 * worker's "process_group", and whether the worker is "emulated". */
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "bench/cli/console.h"
#include "bench/cli/paired_plan.h"
#include "bench/cli/single_case.h"
#include "bench/memory.h"
#include "bench/results/description.h"
#include "bench/runner/case_loop.h"
#include "bench/runner/case_verification.h"

static constexpr double batch_s = 0.1;

static void print_target(const struct case_runner *runner, const struct loop_totals *totals)
{
    char *name = format_result_name(&runner->results, 0);
    json_t *target = json_pack("{so so so sf si sb}", "name", json_text(name), "executable",
                               json_text(runner->client.executable), "kernel",
                               json_text(runner->results.cases->choice.kernel), "time_ns",
                               totals->iteration_ns / (double)totals->iteration_count,
                               "process_group", runner->client.current->process.pid, "emulated",
                               description_is_emulated(runner->results.description));
    json_dumpf(target, stdout, JSON_COMPACT);
    putchar('\n');
    fflush(stdout);
    json_decref(target);
    free(name);
}

static void loop_until_input(struct case_runner *runner, size_t index)
{
    struct loop_totals totals = {};
    if (!loop_case_for_duration(runner, index, batch_s, &totals))
        return;
    print_target(runner, &totals);
    while (poll(&(struct pollfd){STDIN_FILENO, POLLIN}, 1, 0) == 0)
        if (!loop_case_for_duration(runner, index, batch_s, &totals))
            return;
    getchar();
}

static bool has_side_arguments(const struct arguments *arguments)
{
    for (int id = 0; id < OPTION_COUNT; id++)
        if (arguments->values[id] && option_table[id].group & GROUP_SIDES)
            return true;
    return get_operand(arguments, 0) != nullptr;
}

enum status cmd_loop(const struct arguments *arguments, struct cb_error *error)
{
    struct job job;
    struct backend_spec base_backend;
    setvbuf(stdin, nullptr, _IONBF, 0);
    bool is_planned =
        job_open(arguments, 0, &job, error) &&
        (has_side_arguments(arguments) ? create_paired_plan(&job, &base_backend, error)
                                       : job_create_single_plan(&job, false, error)) &&
        select_single_case(&job, error);
    console_end_progress();
    enum status status = is_planned ? STATUS_OK : STATUS_USAGE;
    for (size_t side = 0; status == STATUS_OK && side < job.runner_count; side++) {
        verify_cases(&job.runners[side], loop_until_input, console_progress);
        status = get_single_case_status(&job.runners[side], error);
    }
    job_close(&job);
    return status;
}
