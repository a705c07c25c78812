/* The onednn backend: a graph as a list of primitives, fused where oneDNN can. */
#include <oneapi/dnnl/dnnl_debug.h>
#include <stdlib.h>
#include <string.h>

#include "bench/backends/arena.h"
#include "bench/backends/library_origin.h"
#include "bench/backends/onednn/omp_threads.h"
#include "bench/backends/onednn/primitives.h"
#include "models/graph/lifetimes.h"
#include "tensor.h"

struct plan {
    struct arena arena;
    struct omp_threads *threads;
    dnnl_stream_t stream;
    size_t primitive_count;
    struct primitive primitives[];
};

/* Lasts as long as the process. */
static dnnl_engine_t engine;

static bool check_status(dnnl_status_t status, const char *action, struct cb_error *error)
{
    return status == dnnl_success ||
           cb_fail(error, "oneDNN could not %s: %s", action, dnnl_status2str(status));
}

/* oneDNN takes a limit only before its first use. On Arm it takes none. */
static bool initialise_engine(const struct cb_target *target, struct cb_error *error)
{
    if (engine)
        return true;
    if (target->features_capped) {
        dnnl_cpu_isa_t limit = target->features & CB_AVX512 ? dnnl_cpu_isa_avx512_core
                               : target->features & CB_AVX2 ? dnnl_cpu_isa_avx2
                                                            : dnnl_cpu_isa_sse41;
        if (target->features & CB_NEON || dnnl_set_max_cpu_isa(limit) != dnnl_success)
            return cb_fail(error, "this oneDNN cannot be limited to the instruction set of --isa");
    }
    return check_status(dnnl_engine_create(&engine, dnnl_cpu, 0), "start", error);
}

static bool supports(const struct cb_graph *graph, const struct cb_target *target,
                     struct cb_error *reason)
{
    if (dtype_is_quantised(graph->dtype))
        return cb_fail(reason, "the onednn backend takes f16 and f32 only");
    if (graph->layout != CB_NHWC)
        return cb_fail(reason, "the onednn backend takes NHWC only");
    if (target->threads > 1 && DNNL_CPU_THREADING_RUNTIME == DNNL_RUNTIME_SEQ)
        return cb_fail(reason, "this oneDNN was built for one thread");
    if (!graph_check_uniform_dtype(graph, reason) || !initialise_engine(target, reason))
        return false;
    for (size_t i = 0; i < graph->op_count; i++)
        if (!primitive_is_supported(graph->ops[i], engine, reason))
            return false;
    return true;
}

static bool overlaps_input(const struct primitive_spec *spec, const void *output)
{
    uintptr_t from = (uintptr_t)spec->inputs[0], to = (uintptr_t)output;
    size_t bytes = dtype_bytes(spec->op->output_dtype);
    return from < to + count_elements(spec->op->output) * bytes &&
           to < from + count_elements(spec->op->input) * bytes;
}

/* Fuses the next operator into convolution `index`, if that is the only reader of its output. */
static void fuse_next_op(const struct cb_graph *graph, size_t index, size_t last_reader,
                         const struct arena *arena, struct primitive_spec *spec)
{
    if (spec->op->type != CB_CONV || last_reader != index + 1)
        return;
    const struct cb_op *next = graph->ops[index + 1];
    void *output = arena->outputs[index + 1];
    if (overlaps_input(spec, output))
        return;
    if (next->type == CB_HARDSWISH) {
        spec->epilogue = EPILOGUE_HARDSWISH;
    } else if (next->type == CB_ADD && next->inputs[0] != next->inputs[1]) {
        spec->inputs[1] = arena_get_input(arena, next->inputs[next->inputs[0] == (int32_t)index]);
        spec->epilogue = spec->inputs[1] == output ? EPILOGUE_ACCUMULATE : EPILOGUE_ADD;
    } else {
        return;
    }
    spec->output = output;
}

static bool create_primitives(struct plan *plan, const struct cb_graph *graph,
                              struct cb_error *error)
{
    size_t *last_readers = calloc(graph->op_count, sizeof *last_readers);
    if (!last_readers)
        return cb_fail(error, "out of memory");
    graph_find_last_steps(graph, last_readers);
    omp_threads_start(plan->threads);
    dnnl_status_t status = dnnl_stream_create(&plan->stream, engine, dnnl_stream_default_flags);
    for (size_t i = 0; status == dnnl_success && i < graph->op_count; i++) {
        struct primitive_spec spec = {graph->ops[i], .output = plan->arena.outputs[i]};
        for (int input = 0; input < op_count_inputs(spec.op); input++)
            spec.inputs[input] = arena_get_input(&plan->arena, spec.op->inputs[input]);
        fuse_next_op(graph, i, last_readers[i], &plan->arena, &spec);
        i += spec.epilogue != EPILOGUE_NONE;
        status = primitive_create(&plan->primitives[plan->primitive_count++], &spec, engine,
                                  plan->stream);
    }
    omp_threads_stop();
    free(last_readers);
    return check_status(status, "create a primitive", error);
}

static void set_choice(const struct plan *plan, enum cb_dtype dtype, struct cb_choice *choice)
{
    /* Its own kernels sum in FP32; those from the Arm Compute Library may not. */
    choice->accumulator = CB_ACCUMULATE_F32;
    for (size_t i = 0; dtype == CB_F16 && i < plan->primitive_count; i++)
        if (strstr(plan->primitives[i].implementation, "acl"))
            choice->accumulator = CB_ACCUMULATE_F16;

    /* An implementation's name is FAMILY:ISA. */
    const char *name =
        plan->primitive_count == 1 ? plan->primitives[0].implementation : "primitives";
    const char *colon = strrchr(name, ':');
    snprintf(choice->kernel, sizeof choice->kernel, "%s", name);
    snprintf(choice->isa, sizeof choice->isa, "%s", colon ? colon + 1 : "");
}

static void release(void *state)
{
    struct plan *plan = state;
    for (size_t i = 0; i < plan->primitive_count; i++)
        primitive_destroy(&plan->primitives[i]);
    dnnl_stream_destroy(plan->stream);
    omp_threads_destroy(plan->threads);
    arena_destroy(&plan->arena);
    free(plan);
}

static void *prepare(const struct cb_graph *graph, const struct cb_buffers *buffers,
                     const struct cb_target *target, struct cb_choice *choice,
                     struct cb_error *error)
{
    if (!supports(graph, target, error))
        return nullptr;
    struct plan *plan = calloc(1, sizeof *plan + graph->op_count * sizeof *plan->primitives);
    if (!plan || !(plan->threads = omp_threads_create(target))) {
        free(plan);
        cb_fail(error, "out of memory");
        return nullptr;
    }
    if (!arena_create(&plan->arena, graph, buffers, 0, error) ||
        !create_primitives(plan, graph, error)) {
        release(plan);
        return nullptr;
    }
    set_choice(plan, graph->dtype, choice);
    return plan;
}

static bool run(void *state)
{
    const struct plan *plan = state;
    omp_threads_start(plan->threads);
    for (size_t i = 0; i < plan->primitive_count; i++) {
        const struct primitive *primitive = &plan->primitives[i];
        if (dnnl_primitive_execute(primitive->handle, plan->stream, primitive->argument_count,
                                   primitive->arguments) != dnnl_success)
            return false;
    }
    return dnnl_stream_wait(plan->stream) == dnnl_success;
}

static void park(void *)
{
    omp_threads_stop();
}

static const char *get_library_version(void)
{
    static char text[128];
    const dnnl_version_t *version = dnnl_version();
    snprintf(text, sizeof text, "%d.%d.%d (%s)", version->major, version->minor, version->patch,
             get_library_origin((uintptr_t)dnnl_version).text);
    return text;
}

const struct cb_backend convbench_backend = {
    .size = sizeof convbench_backend,
    .version = CB_INTERFACE_VERSION,
    .name = "onednn",
    .role = CB_ROLE_PEER,
    .supports = supports,
    .prepare = prepare,
    .run = run,
    .release = release,
    .library_version = get_library_version,
    .park = park,
};
