/* A plug-in whose `run` crashes in a static function, in the way that $CRASH_MODE names. With
 * several threads, the crash is on a thread of the pool. */
#include <convbench.h>
#include <pthread.h>
#include <pthreadpool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int *volatile null_pointer;
static void (*volatile null_function)(void);
static volatile size_t length = 64;

static void store_through_null(void)
{
    *null_pointer = 1;
}

static void execute_illegal_instruction(void)
{
#ifdef __aarch64__
    __asm__ volatile("udf 0");
#else
    __asm__ volatile("ud2");
#endif
}

static void recurse_forever(void)
{
    volatile char frame[256] = {};
    if (length)
        recurse_forever();
    frame[0] = frame[1];
}

static void call_abort(void)
{
    abort();
}

static void call_memset_on_null(void)
{
    memset(null_pointer, 0, length);
}

static void call_null_function(void)
{
    null_function();
}

/* The unwinder then faults as well. */
static void corrupt_stack_and_crash(void)
{
    memset(__builtin_frame_address(0), 0x41, length);
    *null_pointer = 1;
}

#define CRASH_MODE(function) {#function, function}

static void crash(void)
{
    static const struct {
        const char *name;
        void (*function)(void);
    } modes[] = {
        CRASH_MODE(store_through_null),      CRASH_MODE(execute_illegal_instruction),
        CRASH_MODE(recurse_forever),         CRASH_MODE(call_abort),
        CRASH_MODE(call_memset_on_null),     CRASH_MODE(call_null_function),
        CRASH_MODE(corrupt_stack_and_crash),
    };
    for (size_t i = 0; i < sizeof modes / sizeof *modes; i++)
        if (strcmp(modes[i].name, getenv("CRASH_MODE")) == 0)
            modes[i].function();
}

static void crash_off_main_thread(void *, size_t)
{
    if (gettid() == getpid())
        pause();
    crash();
}

static bool supports(const struct cb_graph *, const struct cb_target *, struct cb_error *)
{
    return true;
}

static void *prepare(const struct cb_graph *, const struct cb_buffers *,
                     const struct cb_target *target, struct cb_choice *, struct cb_error *)
{
    struct cb_target *state = malloc(sizeof *state);
    *state = *target;
    return state;
}

static bool run(void *state)
{
    const struct cb_target *target = state;
    if (target->pool)
        pthreadpool_parallelize_1d(target->pool, crash_off_main_thread, NULL, target->threads, 0);
    crash();
    return false;
}

const struct cb_backend convbench_backend = {
    .size = sizeof(struct cb_backend),
    .version = CB_INTERFACE_VERSION,
    .name = "crashing",
    .supports = supports,
    .prepare = prepare,
    .run = run,
    .release = free,
};
