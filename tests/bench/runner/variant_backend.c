/* A plug-in with variants that run the reference backend 1, 8 and 16 times in each call. Its
 * default choice is the second on layers with 16 output channels, and the first on the others. */
#include <stdlib.h>
#include <string.h>

#include "bench/backends/backends.h"
#include "tensor.h"

static const struct cb_kernel kernels[] = {{"once"}, {"8-times"}, {"16-times"}};
static const int repeat_counts[] = {1, 8, 16};

struct instance {
    void *reference;
    int repeat_count;
};

static const struct cb_kernel *get_kernel(size_t index)
{
    return index < COUNT_OF(kernels) ? &kernels[index] : nullptr;
}

static bool supports(const struct cb_graph *graph, const struct cb_target *,
                     struct cb_error *reason)
{
    return graph->op_count == 1 || cb_fail(reason, "only single layers");
}

static void *prepare(const struct cb_graph *graph, const struct cb_buffers *buffers,
                     const struct cb_target *target, struct cb_choice *choice,
                     struct cb_error *error)
{
    size_t index = graph->ops[0]->output.c == 16;
    for (size_t i = 0; target->kernel && i < COUNT_OF(kernels); i++)
        if (strcmp(target->kernel, kernels[i].name) == 0)
            index = i;
    struct instance *instance = malloc(sizeof *instance);
    if (!instance)
        abort();
    *instance = (struct instance){reference_backend.prepare(graph, buffers, target, choice, error),
                                  repeat_counts[index]};
    snprintf(choice->kernel, sizeof choice->kernel, "%s", kernels[index].name);
    return instance;
}

static bool run(void *state)
{
    const struct instance *instance = state;
    bool ok = true;
    for (int i = 0; i < instance->repeat_count; i++)
        ok &= reference_backend.run(instance->reference);
    return ok;
}

static void release(void *state)
{
    struct instance *instance = state;
    reference_backend.release(instance->reference);
    free(instance);
}

const struct cb_backend convbench_backend = {
    .size = sizeof convbench_backend,
    .version = CB_INTERFACE_VERSION,
    .name = "variants",
    .supports = supports,
    .prepare = prepare,
    .run = run,
    .release = release,
    .kernel = get_kernel,
};
