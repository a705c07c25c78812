/* A backend call that changes a control register or a callee-saved register fails, is named, and
 * has no effect on the caller. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <fenv.h>
#include <pthread.h>
#include <pthreadpool.h>
#include <string.h>

#include "bench/backends/backends.h"
#include "bench/verify/checked_call.h"
#include "bench/verify/fp_state.h"
#include "bench/verify/probe.h"
#include "tensor.h"

/* X(function, the text that the message must have, its instructions) */
/* clang-format off */
#ifdef __x86_64__
#define CLOBBER(X, reg) X(clobber_##reg, "register " #reg " ", "shl $32, %" #reg)
#define SET_MXCSR(bits) "stmxcsr -4(%rsp); xorl $" #bits ", -4(%rsp); ldmxcsr -4(%rsp)"
#define VIOLATIONS(X)                                                                              \
    CLOBBER(X, rbx) CLOBBER(X, rbp) CLOBBER(X, r12) CLOBBER(X, r13) CLOBBER(X, r14)                \
    CLOBBER(X, r15)                                                                                \
    X(round_to_zero, "MXCSR from 0x1f80 to 0x7f80 (bits 0x6000, rounding mode)", SET_MXCSR(0x6000))\
    X(flush_to_zero, "flush-to-zero, denormals-are-zero", SET_MXCSR(0x8040))                       \
    X(unmask_exception, "exception masks", SET_MXCSR(0x0200))                                      \
    X(reduce_precision, "x87 control word", "movw $0x7f, -2(%rsp); fldcw -2(%rsp)")                \
    X(set_direction, "direction flag", "std")
#else
#define CLOBBER(X, reg) X(clobber_##reg, "register " #reg " ", "lsl " #reg ", " #reg ", #32")
#define CLOBBER_VECTOR(X, reg) X(clobber_##reg, "register " #reg " ", "movi " #reg ", #0")
#define SET_FPCR(bits) "mov x0, #" #bits "; msr fpcr, x0"
#define VIOLATIONS(X)                                                                              \
    CLOBBER(X, x19) CLOBBER(X, x20) CLOBBER(X, x21) CLOBBER(X, x22) CLOBBER(X, x23)                \
    CLOBBER(X, x24) CLOBBER(X, x25) CLOBBER(X, x26) CLOBBER(X, x27) CLOBBER(X, x28)                \
    CLOBBER(X, x29) CLOBBER_VECTOR(X, d8) CLOBBER_VECTOR(X, d9) CLOBBER_VECTOR(X, d10)             \
    CLOBBER_VECTOR(X, d11) CLOBBER_VECTOR(X, d12) CLOBBER_VECTOR(X, d13) CLOBBER_VECTOR(X, d14)    \
    CLOBBER_VECTOR(X, d15)                                                                         \
    X(round_to_zero, "FPCR from 0x0000 to 0xc00000 (bits 0xc00000, rounding mode)",                \
      SET_FPCR(0xc00000))                                                                          \
    X(flush_to_zero, "flush-to-zero", SET_FPCR(0x1000000))                                         \
    X(set_default_nan, "default NaN", SET_FPCR(0x2000000))
#endif

#define DEFINE_FUNCTION(name, message, code)                                                       \
    [[gnu::visibility("hidden")]] void name(void);                                                 \
    __asm__(".pushsection .text\n.p2align 2\n.globl " #name "\n" #name ":\n" code "\nret\n"        \
            ".popsection");
#define LIST_FUNCTION(name, message, code) {name, message},
/* clang-format on */

VIOLATIONS(DEFINE_FUNCTION)

static void assert_contains(const char *text, const char *expected)
{
    if (!strstr(text, expected))
        fail_msg("'%s' lacks '%s'", text, expected);
}

static void each_changed_register_is_named_and_restored(void **)
{
    static const struct {
        void (*function)(void);
        const char *message;
    } violations[] = {VIOLATIONS(LIST_FUNCTION)};
    for (size_t i = 0; i < COUNT_OF(violations); i++) {
        struct cb_error error;
        assert_false(
            make_checked_call(&(struct checked_call){"run", violations[i].function}, &error));
        assert_contains(error.text, "run changed ");
        assert_contains(error.text, violations[i].message);
        assert_true(check_fp_state("the test", &error));
    }
}

static const char *select_last(const char *a, const char *b, const char *c, const char *d,
                               const char *e)
{
    feraiseexcept(FE_ALL_EXCEPT);
    return *a == 'a' && *b == 'b' && *c == 'c' && *d == 'd' ? e : nullptr;
}

static void arguments_pass_through_and_exception_flags_are_no_fault(void **)
{
    struct checked_call call = {"prepare", (void (*)(void))select_last, {"a", "b", "c", "d", "e"}};
    assert_true(make_checked_call(&call, &(struct cb_error){}));
    assert_string_equal(call.result.pointer, "e");
}

static void the_recorded_state_is_the_baseline(void **)
{
    struct cb_error error;
    fesetround(FE_UPWARD);
    record_fp_state();
    assert_true(check_fp_state("loading", &error));
    fesetround(FE_TONEAREST);
    assert_false(check_fp_state("loading", &error));
    assert_int_equal(fegetround(), FE_UPWARD);
    fesetround(FE_TONEAREST);
    record_fp_state();
}

static pthread_barrier_t barrier;

static void change_rounding_on_worker(void *, size_t thread_index)
{
    if (thread_index > 0)
        round_to_zero();
    pthread_barrier_wait(&barrier);
}

static void run_on_pool(pthreadpool_t pool)
{
    pthreadpool_parallelize_1d(pool, change_rounding_on_worker, nullptr, 2, 0);
}

static void a_pool_thread_is_checked_and_restored(void **)
{
    pthreadpool_t pool = pthreadpool_create(2);
    pthread_barrier_init(&barrier, nullptr, 2);
    struct checked_call call = {"run", (void (*)(void))run_on_pool, {pool}, pool};
    struct cb_error error;
    assert_false(make_checked_call(&call, &error));
    assert_contains(error.text, "on pool thread 1, run changed");
    assert_true(check_pool_fp_state(pool, "the test", &error));
    pthread_barrier_destroy(&barrier);
    pthreadpool_destroy(pool);
}

static const char *faulty_call;

static void inject_fault(const char *call_name)
{
    if (strcmp(call_name, faulty_call) == 0)
        flush_to_zero();
}

static bool faulty_supports(const struct cb_graph *, const struct cb_target *, struct cb_error *)
{
    inject_fault("supports");
    return true;
}

static void *faulty_prepare(const struct cb_graph *graph, const struct cb_buffers *buffers,
                            const struct cb_target *target, struct cb_choice *choice,
                            struct cb_error *error)
{
    inject_fault("prepare");
    return reference_backend.prepare(graph, buffers, target, choice, error);
}

static bool faulty_run(void *state)
{
    inject_fault("run");
    return reference_backend.run(state);
}

static void faulty_park(void *)
{
    inject_fault("park");
}

static void faulty_release(void *state)
{
    inject_fault("release");
    reference_backend.release(state);
}

static void every_function_of_a_backend_is_checked(void **)
{
    static const char *const call_names[] = {"supports", "prepare", "run", "park", "release"};
    const struct cb_backend backend = {.name = "faulty",
                                       .supports = faulty_supports,
                                       .prepare = faulty_prepare,
                                       .run = faulty_run,
                                       .release = faulty_release,
                                       .park = faulty_park};
    const struct cb_target target = {.size = sizeof target, .threads = 1};
    struct network network;
    struct workload workload;
    struct cb_error error, expected;
    assert_true(network_from_specs((const char *[]){"in=4x4x3,out=5"}, 1, &network, &error));
    assert_true(workload_create(&network, &(struct data_spec){CB_F32}, &workload, &error));
    struct oracle_cache *cache =
        oracle_cache_create(&workload, (const void *const *)workload.inputs);

    for (size_t i = 0; i < COUNT_OF(call_names); i++) {
        faulty_call = call_names[i];
        assert_int_equal(
            check_exact(&(struct probe_context){&backend, &target, cache}, true, &error),
            OUTCOME_FAILED);
        cb_fail(&expected, "%s changed ", faulty_call);
        assert_contains(error.text, expected.text);
        faulty_call = "none";
        assert_int_equal(
            check_exact(&(struct probe_context){&backend, &target, cache}, true, &error),
            OUTCOME_OK);
    }
    oracle_cache_free(cache);
    workload_free(&workload);
    network_free(&network);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_changed_register_is_named_and_restored),
        cmocka_unit_test(arguments_pass_through_and_exception_flags_are_no_fault),
        cmocka_unit_test(the_recorded_state_is_the_baseline),
        cmocka_unit_test(a_pool_thread_is_checked_and_restored),
        cmocka_unit_test(every_function_of_a_backend_is_checked),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
