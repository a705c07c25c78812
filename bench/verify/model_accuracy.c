#include "bench/verify/model_accuracy.h"

#include <math.h>

#include "bench/verify/allocation.h"
#include "bench/verify/distance.h"
#include "bench/verify/error_growth.h"
#include "bench/verify/error_stats.h"
#include "bench/verify/graph_oracle.h"
#include "bench/verify/network_check.h"
#include "bench/verify/overflow.h"
#include "models/data/sample_files.h"

/* The relative L2 error that an expected file from another f32 runtime may have itself. */
static constexpr double expected_file_tolerance = 1e-4;

/* Of one output of the network, over all samples. */
struct output_totals {
    struct distance from_model, from_expected;
    size_t image_count, top1_match_count;
};

struct evaluation {
    const struct backend_instance *instance;
    const struct probe_context *context;
    const struct network *network;
    struct workload float_model;
    size_t sample_count;
    size_t overflow_index; /* the first layer that leaves FP16's range; else SIZE_MAX */
    struct output_totals outputs[CB_MAX_OUTPUTS];
};

static bool is_classifier_output(const struct network *network, const struct port *port)
{
    return port->shape.h == 1 && port->shape.w == 1 && port->shape.c > 1 &&
           (network->output_count == 1 || network->layers[port->layer].op.type == CB_SOFTMAX);
}

/* The first of equal values wins, as with NumPy's argmax. */
static void count_top1_matches(struct tensor_view view, const double *reference,
                               struct output_totals *totals)
{
    size_t class_count = (size_t)view.shape.c;
    for (size_t start = 0; start < count_elements(view.shape); start += class_count) {
        size_t best = start, reference_best = start;
        for (size_t i = start; i < start + class_count; i++) {
            if (tensor_view_get_value(&view, i) > tensor_view_get_value(&view, best))
                best = i;
            if (reference[i] > reference[reference_best])
                reference_best = i;
        }
        totals->image_count++;
        totals->top1_match_count += best == reference_best;
    }
}

static enum outcome add_output(struct evaluation *evaluation, size_t index, size_t sample,
                               const double *reference, struct cb_error *error)
{
    const struct network *network = evaluation->network;
    const struct backend_instance *instance = evaluation->instance;
    const struct data_spec *data = &instance->workload->data;
    struct output_totals *totals = &evaluation->outputs[index];
    size_t buffer = network_get_buffer_index(network, index);
    distance_add_output(&totals->from_model, instance, buffer, reference);
    if (is_classifier_output(network, &network->outputs[index]))
        count_top1_matches(get_output_view(instance, buffer), reference, totals);
    if (!data->files.expected[index])
        return OUTCOME_OK;
    double *expected =
        allocate_array(count_elements(network->outputs[index].shape), sizeof *expected, error);
    if (!expected)
        return OUTCOME_NO_MEMORY;
    bool ok = read_sample(network, data, PORT_OUTPUT, index, sample, expected, error);
    if (ok)
        distance_add_output(&totals->from_expected, instance, buffer, expected);
    free(expected);
    return ok ? OUTCOME_OK : OUTCOME_FAILED;
}

static enum outcome run_backend(const struct evaluation *evaluation, size_t sample,
                                struct cb_error *error)
{
    const struct backend_instance *instance = evaluation->instance;
    if (!workload_load_sample(instance->workload, sample, (void *const *)instance->buffers.inputs,
                              error))
        return OUTCOME_FAILED;
    backend_instance_poison_output(instance);
    enum outcome outcome = backend_instance_run(instance, error);
    if (outcome != OUTCOME_OK || are_outputs_finite(instance))
        return outcome;
    cb_fail(error, "an output holds a NaN or an infinity");
    explain_fp16_overflow(instance, evaluation->context, error);
    return OUTCOME_WRONG;
}

static enum outcome add_sample(struct evaluation *evaluation, size_t sample, struct cb_error *error)
{
    const struct workload *model = &evaluation->float_model;
    enum outcome outcome = run_backend(evaluation, sample, error);
    if (outcome != OUTCOME_OK)
        return outcome;
    if (!workload_load_sample(model, sample, model->inputs, error))
        return OUTCOME_FAILED;
    struct graph_oracle oracle;
    bool ok = graph_oracle_init(&oracle, model, (const void *const *)model->inputs, error);
    for (size_t i = 0; ok && i < model->graph.op_count; i++) {
        const double *values = graph_oracle_step(&oracle, error);
        ok = values;
        if (ok && i < evaluation->overflow_index &&
            evaluation->instance->workload->graph.dtype == CB_F16 &&
            find_peak_magnitude(values, count_elements(model->graph.ops[i]->output)) > fp16_max)
            evaluation->overflow_index = i;
    }
    outcome = ok ? OUTCOME_OK : OUTCOME_NO_MEMORY;
    for (size_t i = 0; outcome == OUTCOME_OK && i < evaluation->network->output_count; i++)
        outcome = add_output(evaluation, i, sample,
                             oracle.outputs[evaluation->network->outputs[i].layer], error);
    graph_oracle_free(&oracle);
    return outcome;
}

static const char *get_output_name(const struct network *network, size_t index)
{
    const struct port *port = &network->outputs[index];
    return port->name ? port->name : network->layers[port->layer].name;
}

/* The file may come from a run in this type, or from the float model. */
static enum outcome check_expected_output(const struct evaluation *evaluation, size_t index,
                                          struct accuracy *accuracy, struct cb_error *error)
{
    const struct backend_instance *instance = evaluation->instance;
    const struct output_totals *totals = &evaluation->outputs[index];
    size_t op_index = (size_t)evaluation->network->outputs[index].layer;
    const struct cb_op *op = instance->workload->graph.ops[op_index];
    double step = dtype_is_quantised(op->output_dtype) ? op->quantisation.output_scale : 1;
    double distance = sqrt(totals->from_expected.squared_error), max_rms_error;
    double allowance = 2 * sqrt(totals->from_model.squared_error) +
                       expected_file_tolerance * sqrt(totals->from_model.squared_reference);
    double rms_to_l2 = step * sqrt((double)totals->from_expected.element_count);
    if (!get_max_rms_error(instance, evaluation->context->cache, op_index,
                           (distance - allowance) / rms_to_l2, &max_rms_error, error))
        return OUTCOME_NO_MEMORY;
    double share = distance / (allowance + max_rms_error * rms_to_l2);
    double relative_l2 = distance_get_relative_l2(&totals->from_expected);
    accuracy->max_abs = fmax(accuracy->max_abs, totals->from_expected.max_abs / step);
    accuracy->relative_l2 = fmax(accuracy->relative_l2, relative_l2);
    accuracy->bound_share = fmax(accuracy->bound_share, share);
    if (!(share > 1))
        return OUTCOME_OK;
    cb_fail(error,
            "agrees with the oracle, but not with the expected tensor: output '%s' is at a "
            "relative L2 distance of %.2g from %s, expected at most %.2g",
            get_output_name(evaluation->network, index), relative_l2,
            instance->workload->data.files.expected[index], relative_l2 / share);
    return OUTCOME_WRONG;
}

static enum outcome check_expected_outputs(const struct evaluation *evaluation,
                                           struct accuracy *accuracy, struct cb_error *error)
{
    struct accuracy worst = {};
    for (size_t i = 0; i < evaluation->network->output_count; i++) {
        if (!evaluation->outputs[i].from_expected.element_count)
            continue;
        enum outcome outcome = check_expected_output(evaluation, i, &worst, error);
        if (outcome != OUTCOME_OK)
            return outcome;
        *accuracy = worst;
    }
    return OUTCOME_OK;
}

static json_t *describe_output(const struct evaluation *evaluation, size_t index)
{
    const struct output_totals *totals = &evaluation->outputs[index];
    json_t *entry = json_pack("{ss sf sf}", "name", get_output_name(evaluation->network, index),
                              "relative_l2", distance_get_relative_l2(&totals->from_model),
                              "max_abs", totals->from_model.max_abs);
    if (totals->image_count)
        json_object_set_new(
            entry, "top1_agreement",
            json_real((double)totals->top1_match_count / (double)totals->image_count));
    if (totals->from_expected.element_count)
        json_object_set_new(entry, "expected_relative_l2",
                            json_real(distance_get_relative_l2(&totals->from_expected)));
    return entry;
}

static json_t *describe_evaluation(const struct evaluation *evaluation,
                                   const struct error_growth *growth)
{
    const struct layer *layers = evaluation->network->layers;
    json_t *outputs = json_array();
    double relative_l2 = 0, top1_agreement = INFINITY;
    for (size_t i = 0; i < evaluation->network->output_count; i++) {
        const struct output_totals *totals = &evaluation->outputs[i];
        json_array_append_new(outputs, describe_output(evaluation, i));
        relative_l2 = fmax(relative_l2, distance_get_relative_l2(&totals->from_model));
        if (totals->image_count)
            top1_agreement = fmin(top1_agreement,
                                  (double)totals->top1_match_count / (double)totals->image_count);
    }
    json_t *worst_layer = nullptr;
    if (growth->op_index != SIZE_MAX)
        worst_layer = json_pack("{ss ss* sf sf}", "layer", layers[growth->op_index].name, "label",
                                layers[growth->op_index].label, "input_relative_l2",
                                growth->input_error, "output_relative_l2", growth->output_error);
    /* json_real returns nullptr for an infinity, and "o*" then omits the key. */
    return json_pack(
        "{sI sf so* so so* ss*}", "samples", (json_int_t)evaluation->sample_count, "relative_l2",
        relative_l2, "top1_agreement", json_real(top1_agreement), "outputs", outputs, "worst_layer",
        worst_layer, "overflow_layer",
        evaluation->overflow_index == SIZE_MAX ? nullptr : layers[evaluation->overflow_index].name);
}

static enum outcome evaluate_model(struct evaluation *evaluation, struct accuracy *accuracy,
                                   json_t **report, struct cb_error *error)
{
    struct error_growth growth;
    enum outcome outcome =
        find_error_growth(evaluation->context, &evaluation->float_model, &growth, error);
    if (outcome == OUTCOME_SKIPPED) {
        growth.op_index = SIZE_MAX;
        outcome = OUTCOME_OK;
    }
    describe_failure(outcome, error, "with intermediate tensors as further outputs");
    for (size_t sample = 0; outcome == OUTCOME_OK && sample < evaluation->sample_count; sample++)
        outcome =
            describe_failure(add_sample(evaluation, sample, error), error, "on sample %zu", sample);
    if (outcome == OUTCOME_OK)
        outcome = check_expected_outputs(evaluation, accuracy, error);
    if (outcome == OUTCOME_OK)
        *report = describe_evaluation(evaluation, &growth);
    return outcome;
}

enum outcome measure_model_accuracy(const struct backend_instance *instance,
                                    const struct probe_context *context, struct accuracy *accuracy,
                                    json_t **report, struct cb_error *error)
{
    const struct workload *workload = instance->workload;
    struct evaluation evaluation = {instance, context, workload->network,
                                    .overflow_index = SIZE_MAX};
    struct data_spec data = workload->data;
    /* Seeded f16 weights are not rounded from the seeded f32 ones. */
    if (workload->has_real_weights || data.dtype != CB_F16)
        data.dtype = CB_F32;
    if (!count_samples(workload->network, &data, &evaluation.sample_count, error) ||
        !workload_create(workload->network, &data, &evaluation.float_model, error))
        return OUTCOME_FAILED;
    enum outcome outcome = evaluate_model(&evaluation, accuracy, report, error);
    workload_free(&evaluation.float_model);
    return outcome;
}
