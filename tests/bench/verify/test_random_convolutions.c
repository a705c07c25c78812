/* Seeded random convolutions agree with the oracle on every backend and instruction set. */
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

#include "bench/backends/backends.h"
#include "bench/verify/probe.h"
#include "models/data/random.h"
#include "models/names.h"
#include "tensor.h"
#include "tests/kernels/isa_groups.h"

/* Small, because an emulator runs this too. */
enum { CONVOLUTION_COUNT = 1000, MAX_MACS = 12000, MAX_BACKENDS = 8 };

/* Shared with the child that runs an instruction set, so that a crash can be named. */
struct progress {
    char current[512];
    int passed[MAX_BACKENDS];
    int wrong;
};

/* Loaded before the tests, and terminated by nullptr. */
static const struct cb_backend *backends[MAX_BACKENDS + 1];

struct generator {
    uint64_t key;
    size_t draw_count;
};

static int draw_integer(struct generator *generator, int low, int high)
{
    return low + (int)(random_fraction(generator->key, generator->draw_count++) * (high - low + 1));
}

static int draw_rare_value(struct generator *generator, int usual, int low, int high)
{
    return draw_integer(generator, 0, 3) ? usual : draw_integer(generator, low, high);
}

/* Most have the shape of a real layer, where the special kernels are, and a few odd fields. */
static void draw_spec(struct generator *generator, char *spec, size_t size)
{
    static const char *const activations[] = {"none", "relu", "relu1", "relu6"};
    int groups = 1, inputs = draw_integer(generator, 1, 40),
        outputs = draw_integer(generator, 1, 70);
    int kernel = 2 * draw_integer(generator, 1, 3) + 1, family = draw_integer(generator, 0, 5);
    if (family == 0) {
        kernel = 1;
    } else if (family == 1) {
        inputs = draw_rare_value(generator, 3, 1, 20);
    } else if (family == 2) {
        groups = draw_integer(generator, 2, 5);
        inputs = groups * draw_integer(generator, 1, 9);
        outputs = groups * draw_integer(generator, 1, 18);
        kernel = draw_integer(generator, 1, 3);
    } else if (family == 3) {
        kernel = draw_integer(generator, 1, 3);
    } else {
        groups = inputs = draw_integer(generator, 1, 70);
        outputs = inputs * draw_rare_value(generator, 1, 1, 4);
    }
    int stride = draw_integer(generator, 1, 2), fields[9];
    fields[0] = draw_rare_value(generator, 1, 2, 3);
    for (int axis = 0; axis < 2; axis++) {
        fields[1 + axis] = draw_integer(generator, 1, axis ? 20 : 9);
        fields[3 + axis] = draw_integer(generator, 0, 6) ? kernel : draw_integer(generator, 1, 7);
        fields[5 + axis] = draw_integer(generator, 0, 6) ? stride : draw_integer(generator, 1, 4);
        fields[7 + axis] = draw_integer(generator, 0, 6) ? 1 : draw_integer(generator, 2, 3);
    }
    char pad[48] = "same";
    if (draw_integer(generator, 0, 2) == 0) {
        int sides[4];
        for (size_t i = 0; i < COUNT_OF(sides); i++)
            sides[i] = draw_integer(generator, 0, 1) ? 0 : draw_integer(generator, 1, 4);
        snprintf(pad, sizeof pad, "%dx%dx%dx%d", sides[0], sides[1], sides[2], sides[3]);
    }
    snprintf(
        spec, size, "in=%dx%dx%dx%d,out=%d,k=%dx%d,s=%dx%d,dilation=%dx%d,groups=%d,pad=%s,act=%s",
        fields[0], fields[1], fields[2], inputs, outputs, fields[3], fields[4], fields[5],
        fields[6], fields[7], fields[8], groups, pad, activations[draw_integer(generator, 0, 3)]);
}

static void draw_convolution(struct generator *generator, char *spec, size_t size,
                             struct network *network)
{
    for (;;) {
        draw_spec(generator, spec, size);
        if (!network_from_specs((const char *[]){spec}, 1, network, &(struct cb_error){}))
            continue; /* an empty output */
        if (op_count_macs(&network->layers[0].op) <= MAX_MACS)
            return;
        network_free(network);
    }
}

static enum outcome verify_backend(const struct cb_backend *backend,
                                   const struct workload *workload, const struct cb_target *target,
                                   struct oracle_cache *cache, struct cb_error *error)
{
    struct backend_instance instance;
    enum outcome outcome =
        backend_instance_open_guarded(backend, workload, target, GUARD_AFTER, &instance, error);
    if (outcome != OUTCOME_OK)
        return outcome;
    for (int set = 0; outcome == OUTCOME_OK && set < INPUT_SET_COUNT; set++) {
        backend_instance_load_inputs(&instance, (enum input_set)set);
        outcome = backend_instance_run(&instance, error);
        if (outcome == OUTCOME_OK)
            outcome = backend_instance_check_guards(&instance, error)
                          ? check_output(&instance, cache, &(struct accuracy){}, error)
                          : OUTCOME_WRONG;
    }
    backend_instance_close(&instance);
    return outcome == OUTCOME_OK
               ? check_exact(&(struct probe_context){backend, target, cache}, true, error)
               : outcome;
}

static bool must_run(const struct cb_backend *backend, const struct data_spec *data,
                     const struct cb_target *target)
{
    if (backend != &native_backend)
        return backend == &reference_backend;
    bool has_f16 = target->features & (CB_AVX2 | CB_NEON_FP16);
    return data->layout == CB_NHWC && (data->dtype != CB_F16 || has_f16);
}

/* One of the kernels that take the layer, since some are never chosen unless they are named. */
static const char *draw_native_kernel(const struct workload *workload, struct cb_target target)
{
    struct generator generator = {workload->data.seed};
    const char *chosen = nullptr;
    const struct cb_kernel *kernel;
    for (int i = 0, match_count = 0; (kernel = native_backend.kernel((size_t)i)); i++) {
        target.kernel = kernel->name;
        if (native_backend.supports(&workload->graph, &target, &(struct cb_error){}) &&
            draw_integer(&generator, 0, match_count++) == 0)
            chosen = kernel->name;
    }
    return chosen;
}

static bool check_backend(const struct cb_backend *backend, const char *spec,
                          const struct workload *workload, const struct cb_target *target,
                          struct oracle_cache *cache, struct progress *progress)
{
    const struct data_spec *data = &workload->data;
    snprintf(progress->current, sizeof progress->current,
             "--conv %s --backend %s --dtype %s --layout %s --seed %d%s%s", spec, backend->name,
             dtype_names[data->dtype], layout_names[data->layout], (int)data->seed,
             target->kernel ? " --kernel " : "", target->kernel ? target->kernel : "");
    struct cb_error error;
    enum outcome outcome = verify_backend(backend, workload, target, cache, &error);
    bool may_skip = outcome == OUTCOME_SKIPPED && !must_run(backend, data, target);
    if (outcome != OUTCOME_OK && !may_skip && progress->wrong++ < 10)
        fprintf(stderr, "%s: %s\n", progress->current, error.text);
    return outcome == OUTCOME_OK;
}

static void run_backends(const char *spec, const struct network *network,
                         const struct data_spec *data, const struct cb_target *target,
                         struct progress *progress)
{
    struct workload workload;
    struct cb_error error;
    if (!workload_create(network, data, &workload, &error)) {
        fprintf(stderr, "%s: %s\n", spec, error.text);
        exit(EXIT_FAILURE);
    }
    struct oracle_cache *cache =
        oracle_cache_create(&workload, (const void *const *)workload.inputs);
    const struct cb_backend *backend;
    for (size_t i = 0; (backend = backends[i]); i++)
        /* The reference is the same code for every instruction set. */
        if (backend != &reference_backend || !target->features_capped)
            progress->passed[i] += check_backend(backend, spec, &workload, target, cache, progress);

    struct cb_target named = *target;
    if ((named.kernel = draw_native_kernel(&workload, named)))
        check_backend(&native_backend, spec, &workload, &named, cache, progress);
    oracle_cache_free(cache);
    workload_free(&workload);
}

static void run_convolutions(const struct cb_target *target, struct progress *progress)
{
    for (int i = 0; i < CONVOLUTION_COUNT; i++) {
        struct generator generator = {random_key((uint64_t)i, "convolution")};
        char spec[256];
        struct network network;
        draw_convolution(&generator, spec, sizeof spec, &network);
        enum cb_dtype quantised = draw_integer(&generator, CB_U8, CB_S8_PER_CHANNEL);
        enum cb_dtype any = draw_integer(&generator, CB_F16, CB_S8_PER_CHANNEL);
        const struct data_spec variants[] = {
            {CB_F16, CB_NHWC, i}, {CB_F32, CB_NHWC, i}, {quantised, CB_NHWC, i}, {any, CB_NCHW, i}};
        for (size_t k = 0; k < COUNT_OF(variants); k++)
            run_backends(spec, &network, &variants[k], target, progress);
        network_free(&network);
    }
}

/* The last set that the CPU supports runs as it does without --isa. */
static bool is_last_supported_isa(const struct isa *isa)
{
    const struct isa *last = nullptr;
    for (size_t i = 0; isa_get_by_index(i); i++)
        if (has_features(get_host_features(), isa_get_by_index(i)->features))
            last = isa_get_by_index(i);
    return isa == last;
}

/* Libraries fix their instruction set once in a process, so each set runs in a child. */
static void random_convolutions_agree_with_the_oracle(void **)
{
    const struct isa *isa = get_tested_isa();
    bool capped = !is_last_supported_isa(isa);
    struct progress *progress =
        mmap(nullptr, sizeof *progress, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    assert_ptr_not_equal(progress, MAP_FAILED);
    fflush(nullptr);
    pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0) {
        /* cmocka's handlers would carry on with the tests in this process. */
        const int faults[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE};
        for (size_t i = 0; i < COUNT_OF(faults); i++)
            signal(faults[i], SIG_DFL);
        struct cb_target target = {.size = sizeof target,
                                   .features = capped ? isa->features : get_host_features(),
                                   .features_capped = capped,
                                   .threads = 1};
        run_convolutions(&target, progress);
        exit(EXIT_SUCCESS);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    if (status != 0)
        fail_msg("status %d in %s --isa %s", status, progress->current, isa->name);

    for (size_t i = 0; backends[i]; i++) {
        if (backends[i] == &reference_backend && capped)
            continue;
        print_message("%s: %s passed %d\n", isa->name, backends[i]->name, progress->passed[i]);
        assert_true(progress->passed[i] >= CONVOLUTION_COUNT);
    }
    assert_int_equal(progress->wrong, 0);
    munmap(progress, sizeof *progress);
}

int main(int argc, char **argv)
{
    for (size_t i = 0; i < MAX_BACKENDS && backend_get_entry(i); i++) {
        struct cb_error error;
        if (!(backends[i] = backend_load(backend_get_entry(i)->name, &error))) {
            fprintf(stderr, "%s\n", error.text);
            return EXIT_FAILURE;
        }
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_convolutions_agree_with_the_oracle),
    };
    return run_isa_groups(tests, COUNT_OF(tests), argc > 1 ? argv[1] : nullptr);
}
