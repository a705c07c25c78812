/* The example plug-in, named NAME, with INJECTED_STATEMENT added to each run. */
#define convbench_backend example_backend
#include "examples/pointwise.c"
#undef convbench_backend

static bool run_with_statement(void *state)
{
    bool ok = run(state);
    INJECTED_STATEMENT;
    return ok;
}

const struct cb_backend convbench_backend = {
    .size = sizeof(struct cb_backend),
    .version = CB_INTERFACE_VERSION,
    .name = NAME,
    .supports = supports,
    .prepare = prepare,
    .run = run_with_statement,
    .release = free,
};
