#include "bench/worker/reuse_check.h"

#include <math.h>

#include "bench/clock.h"
#include "bench/verify/alternate_input.h"
#include "bench/worker/input_probe.h"
#include "tensor.h"

/* One quick call on a new input passes the check. A correct backend therefore fails only if noise
 * slows all NEW_CALL_COUNT calls, and not the calls before and after them, in every attempt. */
enum { REPEATED_CALL_COUNT = 4, NEW_CALL_COUNT = 32, ATTEMPT_COUNT = 3 };
static constexpr double max_time_ratio = 2;
static constexpr double clock_tolerance_ns = 2000;

struct reuse_check {
    struct backend_instance *instance;
    struct probe_state probe;
    uint32_t last_variant;
    enum outcome outcome;
    struct cb_error *error;
};

/* Returns the CPU time of one call, which preemption does not lengthen. */
static double time_call(struct reuse_check *check)
{
    double start_ns = read_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    if (check->outcome == OUTCOME_OK)
        check->outcome = backend_instance_run(check->instance, check->error);
    return read_clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
}

/* Both kinds of call rewrite the input with this, so that they find the same cache state. */
static void load_variant(const struct reuse_check *check, uint32_t variant)
{
    fill_perturbed_input(check->instance->workload, variant,
                         (void *)check->instance->buffers.inputs[0]);
}

/* Returns the least time of a few calls on the inputs of the timed iterations. */
static double time_repeated_inputs(struct reuse_check *check)
{
    double least_ns = INFINITY;
    for (int call = 0; call < REPEATED_CALL_COUNT; call++) {
        load_variant(check, 0);
        if (call % 2 == 0)
            toggle_probe(&check->probe);
        least_ns = fmin(least_ns, time_call(check));
    }
    return least_ns;
}

static bool is_much_slower(double new_ns, double repeated_ns)
{
    return new_ns > max_time_ratio * repeated_ns + clock_tolerance_ns;
}

/* Returns the least time of calls on new inputs. Stops at one that is about `repeated_ns`. */
static double time_new_inputs(struct reuse_check *check, double repeated_ns)
{
    double least_ns = INFINITY;
    for (int call = 0; call < NEW_CALL_COUNT && is_much_slower(least_ns, repeated_ns); call++) {
        load_variant(check, ++check->last_variant);
        least_ns = fmin(least_ns, time_call(check));
    }
    return least_ns;
}

enum outcome check_result_reuse(struct backend_instance *instance, const struct input_probe *probe,
                                struct cb_error *error)
{
    /* A reference is slow, and its time decides nothing. */
    if (!probe->word_count || instance->backend->role == CB_ROLE_REFERENCE)
        return OUTCOME_OK;
    struct reuse_check check = {.instance = instance, .outcome = OUTCOME_OK, .error = error};
    if (!bind_input_probe(instance, probe, &check.probe, error))
        return OUTCOME_FAILED;
    backend_instance_load_inputs(instance, INPUT_PRIMARY);
    double repeated_ns = time_repeated_inputs(&check), new_ns = 0;
    for (int attempt = 0; attempt < ATTEMPT_COUNT; attempt++) {
        new_ns = time_new_inputs(&check, repeated_ns);
        if (is_much_slower(new_ns, repeated_ns))
            repeated_ns = time_repeated_inputs(&check);
        if (check.outcome != OUTCOME_OK || !is_much_slower(new_ns, repeated_ns))
            return check.outcome;
    }
    cb_fail(error,
            "a call takes %.1f us on a new input, but %.1f us on a recent one: run must compute "
            "the whole output on every call, and not reuse earlier results",
            new_ns * 1e-3, repeated_ns * 1e-3);
    return OUTCOME_WRONG;
}
