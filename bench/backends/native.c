/* The backend for the kernels of this project. */
#include "bench/backends/backends.h"
#include "kernels/driver/program.h"
#include "kernels/driver/selection.h"

static bool supports(const struct cb_graph *graph, const struct cb_target *target,
                     struct cb_error *reason)
{
    return program_supports(kernel_sets, graph, target, reason);
}

static void *prepare(const struct cb_graph *graph, const struct cb_buffers *buffers,
                     const struct cb_target *target, struct cb_choice *choice,
                     struct cb_error *error)
{
    return program_create(kernel_sets, graph, buffers, target, choice, error);
}

static bool run(void *state)
{
    program_run(state);
    return true;
}

static void release(void *state)
{
    program_free(state);
}

static const struct cb_kernel *get_kernel_info(size_t index)
{
    const struct kernel *kernel = get_kernel(kernel_sets, index, nullptr);
    return kernel ? &kernel->info : nullptr;
}

const struct cb_backend native_backend = {
    .size = sizeof native_backend,
    .version = CB_INTERFACE_VERSION,
    .name = "native",
    .supports = supports,
    .prepare = prepare,
    .run = run,
    .release = release,
    .kernel = get_kernel_info,
};
