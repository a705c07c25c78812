/* Makes one layer slower on one backend, for gate.py. Linked with --wrap=backend_instance_open, and
 * compiled with SLOWED_LAYER, SLOWED_BACKEND, SLOWED_PERCENT and SLOWED_PERIOD: one call in that
 * many of an instance takes the extra time of them all. */
#include <math.h>
#include <string.h>

#include "bench/clock.h"
#include "bench/verify/backend_instance.h"

typedef enum outcome opener(const struct cb_backend *backend, const struct workload *workload,
                            const struct cb_target *target, const struct cb_buffers *borrowed,
                            struct backend_instance *instance, struct cb_error *error);
opener real_open __asm__("__real_backend_instance_open");
opener slowed_open __asm__("__wrap_backend_instance_open");

static bool (*real_run)(void *state);
static double reading_ns = INFINITY, owed_ns;
static long call_count;

/* Spins for a share of the time that the run took. Reading the clock counts towards that, and so
 * does an overshoot, so that the slowdown is no larger than was asked for. */
static bool slowed_run(void *state)
{
    double start_ns = clock_ns();
    bool ok = real_run(state);
    double end_ns = clock_ns(), now_ns = end_ns;
    owed_ns += (end_ns - start_ns) * SLOWED_PERCENT / 100 - 2 * reading_ns;
    if (++call_count % SLOWED_PERIOD != 0)
        return ok;
    while (now_ns - end_ns < owed_ns)
        now_ns = clock_ns();
    owed_ns = fmax(owed_ns - (now_ns - end_ns), -reading_ns);
    return ok;
}

enum outcome slowed_open(const struct cb_backend *backend, const struct workload *workload,
                         const struct cb_target *target, const struct cb_buffers *borrowed,
                         struct backend_instance *instance, struct cb_error *error)
{
    static struct cb_backend slowed;
    if (strcmp(backend->name, SLOWED_BACKEND) == 0 && workload->network->count == 1 &&
        strcmp(workload->network->layers[0].name, SLOWED_LAYER) == 0) {
        for (int i = 0; i < 16; i++) {
            double start_ns = clock_ns();
            reading_ns = fmin(reading_ns, clock_ns() - start_ns);
        }
        call_count = 0;
        owed_ns = 0;
        real_run = backend->run;
        slowed = *backend;
        slowed.run = slowed_run;
        backend = &slowed;
    }
    return real_open(backend, workload, target, borrowed, instance, error);
}
