/* The xnnpack backend: which graphs it supports, and which API runs them. */
#include <math.h>
#include <string.h>

#include "bench/backends/backends.h"
#include "bench/backends/xnnpack/instance.h"
#include "bench/backends/xnnpack/kernel_name.h"
#include "bench/backends/xnnpack/lowering.h"
#include "bench/backends/xnnpack/probe.h"
#include "bench/clock.h"
#include "half.h"
#include "kernels/reference/reference.h"
#include "tensor.h"

static const struct xnnpack_api *const apis[] = {&xnnpack_runtime_api, &xnnpack_operator_api};

static const struct cb_kernel *get_variant(size_t index)
{
    return index < COUNT_OF(apis) ? &apis[index]->variant : nullptr;
}

static const struct xnnpack_api *find_api(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(apis); i++)
        if (strcmp(apis[i]->variant.name, name) == 0)
            return apis[i];
    return nullptr;
}

/* Sets `api` to nullptr if the choice is to be made by timing both. */
static bool select_lowered_api(const struct cb_graph *graph, const struct cb_target *target,
                               const struct xnnpack_api **api, struct cb_error *reason)
{
    if (target->kernel) {
        *api = find_api(target->kernel);
        return *api ? (*api)->supports(graph, reason)
                    : cb_fail(reason, "XNNPACK has no API named '%s'", target->kernel);
    }
    bool runtime_ok = xnnpack_runtime_api.supports(graph, reason);
    bool operators_ok = xnnpack_operator_api.supports(graph, reason);
    if (runtime_ok != operators_ok)
        *api = runtime_ok ? &xnnpack_runtime_api : &xnnpack_operator_api;
    else if (graph->op_count > 1)
        *api = nullptr;
    else
        /* A layer runs as in an application, where the runtime may replace its operator. The oldest
         * runtime never does, and would add conversions to f16. */
        *api = XNNPACK_RESHAPES ? &xnnpack_runtime_api : &xnnpack_operator_api;
    return runtime_ok || operators_ok;
}

static bool select_api(const struct cb_graph *graph, const struct cb_target *target,
                       const struct xnnpack_api **api, struct cb_error *reason)
{
    struct graph_builder lowered;
    bool ok = xnnpack_lower_graph(graph, &lowered, reason) &&
              select_lowered_api(&lowered.graph, target, api, reason);
    graph_builder_free(&lowered);
    return ok;
}

static float round_to_half(float value)
{
    return half_to_float(half_from_float(value));
}

static bool check_clamp(const struct cb_op *op, struct cb_error *reason)
{
    enum cb_dtype dtype = op->output_dtype;
    bool is_constant = dtype == CB_F16 && round_to_half(op->min) == round_to_half(op->max);
    if (dtype_is_quantised(dtype) && op->quantisation.output_scale > 0)
        is_constant = reference_quantise_bound(op, dtype, op->min) ==
                      reference_quantise_bound(op, dtype, op->max);
    return !is_constant || cb_fail(reason, "XNNPACK takes no clamp that leaves only one value");
}

static bool check_weight_scales(const struct cb_op *op, struct cb_error *reason)
{
    const struct cb_quantisation *q = &op->quantisation;
    if (!dtype_is_quantised(op->output_dtype) || !q->weight_scales || q->output_scale == 0)
        return true;
    for (int32_t i = 0; i < (dtype_is_per_channel(op->output_dtype) ? op->output.c : 1); i++)
        if (q->input_scale * q->weight_scales[i] / q->output_scale >= 256)
            return cb_fail(
                reason, "XNNPACK needs input_scale * weight_scale / output_scale to be below 256");
    return true;
}

/* Sets `api` as select_lowered_api does. */
static bool check_graph(const struct cb_graph *graph, const struct cb_target *target,
                        const struct xnnpack_api **api, struct cb_error *reason)
{
    if (!graph_check_uniform_dtype(graph, reason) || !select_api(graph, target, api, reason))
        return false;
    if (graph->layout != CB_NHWC)
        return cb_fail(reason, "XNNPACK's dense convolutions take NHWC only");
    if (!xnnpack_initialise(target, reason) ||
        (graph->dtype == CB_F16 && !xnnpack_probe_f16(target, reason)))
        return false;
    for (size_t i = 0; i < graph->op_count; i++) {
        const struct cb_op *op = graph->ops[i];
        if (!check_clamp(op, reason) ||
            (op_get_category(op) == OP_CONVOLUTION && !check_weight_scales(op, reason)))
            return false;
    }
    return true;
}

static bool supports(const struct cb_graph *graph, const struct cb_target *target,
                     struct cb_error *reason)
{
    return check_graph(graph, target, &(const struct xnnpack_api *){nullptr}, reason);
}

static double measure_run_ns(struct xnnpack_instance *instance)
{
    double start_ns = clock_ns();
    return xnnpack_instance_run(instance) ? clock_ns() - start_ns : INFINITY;
}

/* The APIs mostly run the same kernels, so the runtime wins a tie; otherwise noise would decide.
 * The operators must lead after every round but the first, which is a warm-up. */
static bool are_operators_faster(struct xnnpack_instance *runtime,
                                 struct xnnpack_instance *operators)
{
    enum { ROUND_COUNT = 5 };
    const double tie_ratio = 1.02;
    double runtime_ns = INFINITY, operators_ns = INFINITY;
    for (int round = 0; round < ROUND_COUNT; round++) {
        operators_ns = fmin(operators_ns, measure_run_ns(operators));
        runtime_ns = fmin(runtime_ns, measure_run_ns(runtime));
        if (round > 0 && runtime_ns <= operators_ns * tie_ratio)
            return false;
    }
    return true;
}

static struct xnnpack_instance *create_faster_instance(const struct cb_graph *graph,
                                                       const struct cb_buffers *buffers,
                                                       struct xnnpack_options options,
                                                       struct cb_error *error)
{
    struct xnnpack_instance *runtime =
        xnnpack_instance_create(&xnnpack_runtime_api, graph, buffers, options, error);
    if (!runtime)
        return nullptr;
    struct xnnpack_instance *operators =
        xnnpack_instance_create(&xnnpack_operator_api, graph, buffers, options, error);
    if (operators && !are_operators_faster(runtime, operators)) {
        xnnpack_instance_destroy(operators);
        return runtime;
    }
    xnnpack_instance_destroy(runtime);
    return operators;
}

static void *prepare(const struct cb_graph *graph, const struct cb_buffers *buffers,
                     const struct cb_target *target, struct cb_choice *choice,
                     struct cb_error *error)
{
    const struct xnnpack_api *api;
    if (!check_graph(graph, target, &api, error))
        return nullptr;
    if (graph->op_count == 1)
        kernel_watch_begin();
    struct xnnpack_options options = {.pool = target->pool};
    struct xnnpack_instance *instance =
        api ? xnnpack_instance_create(api, graph, buffers, options, error)
            : create_faster_instance(graph, buffers, options, error);
    if (instance)
        snprintf(choice->kernel, sizeof choice->kernel, "%s", instance->api->variant.name);
    kernel_watch_end(choice);
    if (!instance)
        return nullptr;

    choice->accumulator = xnnpack_probe_accumulator(instance->api, graph);
    const char *matrix_isa = xnnpack_probe_matrix_isa(instance->api, graph);
    /* The microkernel's symbol is the better source: a build may leave out SME2. */
    if (matrix_isa && strncmp(choice->isa, "sme", strlen("sme")) != 0)
        snprintf(choice->isa, sizeof choice->isa, "%s", matrix_isa);
    return instance;
}

static const char *get_library_version(void)
{
    static char text[192];
    if (!*text)
        snprintf(text, sizeof text, "%s%s", xnnpack_get_version(),
                 xnnpack_probe_unused_sme() ? " [does not use this CPU's SME]" : "");
    return text;
}

const struct cb_backend xnnpack_backend = {
    .size = sizeof xnnpack_backend,
    .version = CB_INTERFACE_VERSION,
    .name = "xnnpack",
    .role = CB_ROLE_PEER,
    .overread_bytes = XNN_EXTRA_BYTES,
    .supports = supports,
    .prepare = prepare,
    .run = xnnpack_instance_run,
    .release = xnnpack_instance_destroy,
    .library_version = get_library_version,
    .kernel = get_variant,
};
