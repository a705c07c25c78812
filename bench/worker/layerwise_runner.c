#include "bench/worker/layerwise_runner.h"

#include <stdlib.h>
#include <string.h>

#include "bench/backends/arena.h"
#include "bench/backends/backends.h"
#include "bench/clock.h"
#include "bench/memory.h"
#include "bench/worker/thread_usage.h"
#include "bench/worker/timing_loop.h"
#include "models/graph/views.h"
#include "tensor.h"

struct stage {
    struct network network;   /* this layer alone */
    struct workload workload; /* if chained, a view of the whole network's */
    struct op_view view;
    struct backend_instance instance;
    bool is_open;         /* on the requested backend or a fallback */
    enum outcome outcome; /* on the requested backend */
    char *reason;
    size_t next_iteration; /* the first whose timing has not been returned */
};

struct iteration {
    struct timing timing; /* of the whole iteration */
    bool is_discarded;
    double *layer_ns;
};

struct layerwise_runner {
    bool is_chained;
    struct workload workload;  /* of the whole network, if chained */
    struct cb_buffers buffers; /* its inputs and outputs */
    struct arena arena;
    void *captured_inputs[CB_MAX_INPUTS];
    size_t stage_count, next_stage;
    struct stage *stages;
    size_t iteration_count;
    struct iteration *iterations;
    bool vary_inputs, flip_inputs;
};

static bool create_chain(struct layerwise_runner *runner, const struct network *network,
                         const struct data_spec *data, const struct cb_backend *backend,
                         struct cb_error *error)
{
    size_t overread_bytes = backend->overread_bytes;
    for (size_t i = 0; backend_get_fallback(i); i++)
        overread_bytes = MAX(overread_bytes, backend_get_fallback(i)->overread_bytes);
    const struct workload *workload = &runner->workload;
    if (!workload_create(network, data, &runner->workload, error))
        return false;
    size_t largest_bytes[CB_MAX_INPUTS] = {};
    for (size_t i = 0; i < workload->graph.op_count; i++) {
        const struct cb_op *op = workload->graph.ops[i];
        for (int input = 0; input < op_count_inputs(op); input++)
            largest_bytes[input] =
                MAX(largest_bytes[input], tensor_get_bytes(cb_get_input_tensor(op, input)));
    }
    const struct cb_graph *graph = &workload->graph;
    struct cb_buffers *buffers = &runner->buffers;
    buffers->size = sizeof *buffers;
    bool ok = true;
    for (size_t i = 0; ok && i < network->input_count; i++) {
        void *input = tensor_allocate(workload->input_bytes[i] + overread_bytes);
        ok = (buffers->inputs[i] = input);
        if (ok)
            memcpy(input, workload->inputs[i], workload->input_bytes[i]);
    }
    /* A later layer may read an output. */
    for (size_t i = 0; ok && i < cb_get_output_count(graph); i++)
        ok = (buffers->outputs[i] =
                  tensor_allocate(tensor_get_bytes(cb_get_output_tensor(
                                      graph->ops[cb_get_output_op_index(graph, i)])) +
                                  overread_bytes));
    for (size_t i = 0; ok && i < COUNT_OF(runner->captured_inputs); i++)
        ok = (runner->captured_inputs[i] = malloc(MAX(largest_bytes[i], 1)));
    if (!ok)
        return cb_fail(error, "out of memory for the network's tensors");
    return arena_create_out_of_place(&runner->arena, &workload->graph, &runner->buffers,
                                     overread_bytes, error);
}

static void create_stage_view(struct layerwise_runner *runner, size_t index,
                              struct cb_buffers *buffers)
{
    struct stage *stage = &runner->stages[index];
    const struct cb_op *op = runner->workload.graph.ops[index];
    size_t element_bytes = dtype_bytes(runner->workload.data.dtype);
    op_view_init(&stage->view, &runner->workload.graph, index);
    stage->workload = (struct workload){
        .network = &stage->network,
        .data = runner->workload.data,
        .graph = stage->view.graph,
        .output_bytes = count_elements(op->output) * element_bytes,
        .has_real_weights = runner->workload.has_real_weights,
    };
    stage->workload.data.files = (struct tensor_files){};
    *buffers = (struct cb_buffers){.size = sizeof *buffers, .output = runner->arena.outputs[index]};
    for (int i = 0; i < op_count_inputs(op); i++) {
        stage->workload.input_bytes[i] = count_elements(op_get_input_shape(op, i)) * element_bytes;
        stage->workload.inputs[i] = runner->captured_inputs[i];
        buffers->inputs[i] = arena_get_input(&runner->arena, op->inputs[i]);
    }
}

static bool open_stage(struct stage *stage, const struct cb_backend *backend,
                       struct cb_target target, const struct cb_buffers *buffers,
                       struct cb_error *error)
{
    stage->outcome =
        backend_instance_open(backend, &stage->workload, &target, buffers, &stage->instance, error);
    stage->is_open = stage->outcome == OUTCOME_OK;
    if (!stage->is_open)
        stage->reason = text_format("%s", error->text);
    /* The first fallback is the same backend with its own choice of kernel. */
    target.kernel = nullptr;
    for (size_t i = 0; !stage->is_open && backend; backend = backend_get_fallback(i++))
        stage->is_open = backend_instance_open(backend, &stage->workload, &target, buffers,
                                               &stage->instance, error) == OUTCOME_OK;
    return stage->is_open;
}

struct layerwise_runner *layerwise_runner_create(const struct network *network,
                                                 const struct data_spec *data,
                                                 const struct cb_backend *backend,
                                                 const struct cb_target *target,
                                                 struct cb_error *error)
{
    struct layerwise_runner *runner = allocate(1, sizeof *runner);
    runner->is_chained = network_is_model(network);
    runner->stage_count = network->count;
    runner->stages = allocate(runner->stage_count, sizeof *runner->stages);

    bool ok = !runner->is_chained || create_chain(runner, network, data, backend, error);
    for (size_t i = 0; ok && i < runner->stage_count; i++) {
        struct stage *stage = &runner->stages[i];
        struct cb_buffers buffers;
        ok = network_slice(network, i, &stage->network, error);
        if (ok && runner->is_chained)
            create_stage_view(runner, i, &buffers);
        else if (ok)
            ok = workload_create(&stage->network, data, &stage->workload, error);
        ok = ok &&
             open_stage(stage, backend, *target, runner->is_chained ? &buffers : nullptr, error);
    }
    if (ok)
        return runner;
    layerwise_runner_free(runner);
    return nullptr;
}

void layerwise_runner_free(struct layerwise_runner *runner)
{
    if (!runner)
        return;
    for (size_t i = 0; i < runner->stage_count; i++) {
        struct stage *stage = &runner->stages[i];
        if (stage->is_open)
            backend_instance_close(&stage->instance);
        if (!runner->is_chained)
            workload_free(&stage->workload);
        network_free(&stage->network);
        free(stage->reason);
    }
    for (size_t i = 0; i < runner->iteration_count; i++)
        free(runner->iterations[i].layer_ns);
    for (size_t i = 0; i < COUNT_OF(runner->captured_inputs); i++)
        free(runner->captured_inputs[i]);
    arena_destroy(&runner->arena);
    for (size_t i = 0; i < CB_MAX_INPUTS; i++)
        free((void *)runner->buffers.inputs[i]);
    for (size_t i = 0; i < CB_MAX_OUTPUTS; i++)
        free(runner->buffers.outputs[i]);
    workload_free(&runner->workload);
    free(runner->iterations);
    free(runner->stages);
    free(runner);
}

enum outcome layerwise_runner_get_instance(struct layerwise_runner *runner, size_t layer,
                                           struct backend_instance **instance,
                                           struct cb_error *error)
{
    if (layer >= runner->stage_count) {
        cb_fail(error, "the network has no layer %zu", layer);
        return OUTCOME_FAILED;
    }
    struct stage *stage = &runner->stages[layer];
    if (stage->outcome != OUTCOME_OK)
        cb_fail(error, "%s", stage->reason);
    *instance = &stage->instance;
    return stage->outcome;
}

bool layerwise_runner_advance(struct layerwise_runner *runner, size_t layer, struct cb_error *error)
{
    for (; runner->next_stage != layer;
         runner->next_stage = (runner->next_stage + 1) % runner->stage_count) {
        const struct stage *stage = &runner->stages[runner->next_stage];
        struct cb_error cause = {""};
        if (stage->is_open && backend_instance_run(&stage->instance, &cause) != OUTCOME_OK)
            return cb_fail(error, "the layer %s, which runs before it, failed: %s",
                           stage->network.layers[0].name, cause.text);
    }
    runner->next_stage = (layer + 1) % runner->stage_count;
    return true;
}

void layerwise_runner_capture_inputs(struct layerwise_runner *runner, size_t layer)
{
    const struct stage *stage = &runner->stages[layer];
    for (int i = 0; runner->is_chained && i < op_count_inputs(&stage->view.op); i++)
        memcpy(stage->workload.inputs[i], stage->instance.buffers.inputs[i],
               stage->workload.input_bytes[i]);
}

static bool run_timed_iteration(void *state)
{
    struct layerwise_runner *runner = state;
    double *layer_ns = runner->iterations[runner->iteration_count - 1].layer_ns;
    runner->flip_inputs = runner->vary_inputs && !runner->flip_inputs;
    bool ok = true;
    for (size_t i = 0; i < runner->stage_count; i++) {
        const struct stage *stage = &runner->stages[i];
        if (!stage->is_open)
            continue;
        /* The top bit of the first element: its sign, in a float. */
        uint8_t *sign_byte = (uint8_t *)stage->instance.buffers.inputs[0] +
                             dtype_bytes(stage->workload.data.dtype) - 1;
        if (runner->flip_inputs)
            *sign_byte ^= 0x80;
        double start_ns = clock_ns();
        ok &= stage->instance.backend->run(stage->instance.state);
        layer_ns[i] = clock_ns() - start_ns;
        if (runner->flip_inputs)
            *sign_byte ^= 0x80;
    }
    runner->next_stage = 0;
    return ok;
}

static bool add_iteration(struct layerwise_runner *runner, int64_t warmup_count)
{
    runner->iterations =
        reallocate(runner->iterations, ++runner->iteration_count, sizeof *runner->iterations);
    struct iteration *iteration = &runner->iterations[runner->iteration_count - 1];
    *iteration = (struct iteration){.layer_ns = allocate(runner->stage_count, sizeof(double))};
    bool ok = true;
    for (int64_t i = 0; ok && i < warmup_count; i++)
        ok = run_timed_iteration(runner);
    struct thread_usage start = read_thread_usage();
    struct loop_time time = {};
    ok = ok && measure_loop(&(struct timing_loop){run_timed_iteration, runner}, 1, &time);
    iteration->timing = (struct timing){time.real_ns, MIN(time.real_ns, time.cpu_ns)};
    record_thread_usage(start, &iteration->timing);
    iteration->is_discarded = !ok;
    return ok;
}

bool layerwise_runner_time(struct layerwise_runner *runner, size_t layer,
                           struct timing_params params, bool vary_inputs, struct timing *timing)
{
    size_t *next = &runner->stages[layer].next_iteration;
    if (params.is_retake && *next > 0)
        runner->iterations[*next - 1].is_discarded = true;
    while (*next < runner->iteration_count && runner->iterations[*next].is_discarded)
        ++*next;
    bool is_buffered = *next < runner->iteration_count;
    runner->vary_inputs = vary_inputs;
    if (!is_buffered && !add_iteration(runner, params.warmup_count))
        return false;

    /* Reading the CPU clock between layers would disturb them, so every layer gets the CPU share of
     * the whole iteration. */
    const struct iteration *iteration = &runner->iterations[(*next)++];
    *timing = iteration->timing;
    timing->real_ns = MAX(iteration->layer_ns[layer], 1);
    timing->cpu_ns = timing->real_ns * iteration->timing.cpu_ns / iteration->timing.real_ns;
    timing->is_buffered = is_buffered;
    return true;
}
