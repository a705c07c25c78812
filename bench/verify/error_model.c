#include "bench/verify/error_model.h"

#include <math.h>
#include <string.h>

#include "bench/verify/allocation.h"
#include "bench/verify/graph_oracle.h"
#include "bench/verify/operator_table.h"
#include "bench/verify/vectorise.h"
#include "bench/verify/winograd.h"
#include "models/data/element.h"

struct checkpoint *error_model_find_checkpoint(struct error_model *model, size_t op_index)
{
    for (size_t i = 0; i < model->checkpoint_count; i++)
        if (model->checkpoints[i].op_index == op_index)
            return &model->checkpoints[i];
    return nullptr;
}

static void add_checkpoints(struct error_model *model, const struct cb_graph *graph)
{
    for (size_t i = 0; i < cb_get_output_count(graph); i++)
        if (!error_model_find_checkpoint(model, cb_get_output_op_index(graph, i)))
            model->checkpoints[model->checkpoint_count++].op_index =
                cb_get_output_op_index(graph, i);
}

VECTORISED static double compute_rms(const double *values, size_t count)
{
    double sum = 0;
#pragma omp simd simdlen(16) reduction(+ : sum)
    for (size_t i = 0; i < count; i++)
        sum += values[i] * values[i];
    return sqrt(sum / (double)count);
}

static uint64_t advance_noise(uint64_t state)
{
    return state * UINT64_C(6364136223846793005) + 1;
}

/* Uniform in [-1, 1): the upper 52 bits are the signed fraction. Unlike a conversion from a 64-bit
 * integer, this vectorises with AVX2. */
static double convert_noise(uint64_t state)
{
    uint64_t bits = state >> 12 ^ UINT64_C(0x4008000000000000);
    double shifted; /* in [2, 4) */
    memcpy(&shifted, &bits, sizeof shifted);
    return shifted - 3;
}

/* Draws once from `state` for each value. The lanes jump ahead in the generator's one sequence. */
VECTORISED static void add_noise(double *values, size_t count, double gain, double relative,
                                 double absolute, uint64_t *state)
{
    enum { LANES = 32 };
    uint64_t lanes[LANES], multiplier = 1, increment = 0;
    for (size_t lane = 0; lane < LANES; lane++) {
        lanes[lane] = advance_noise(lane ? lanes[lane - 1] : *state);
        multiplier = advance_noise(multiplier) - 1;
        increment = advance_noise(increment);
    }
    for (size_t start = 0; start < count; start += LANES) {
        size_t lane_count = MIN(LANES, count - start);
        *state = lanes[lane_count - 1];
        for (size_t lane = 0; lane < lane_count; lane++) {
            double value = values[start + lane];
            values[start + lane] =
                value * gain + convert_noise(lanes[lane]) * (relative * fabs(value) + absolute);
            lanes[lane] = lanes[lane] * multiplier + increment;
        }
    }
}

/* Returns the RMS of the noise. */
static double inject_float_noise(const struct cb_op *op, const struct cb_choice *choice,
                                 bool has_real_data, uint64_t *state, double *values)
{
    size_t count = count_elements(op->output);
    struct rounding_model rounding = get_operator_rules(op)->get_rounding_model(op);
    struct precision storage = get_storage_precision(op->output_dtype);
    struct precision accumulator = get_accumulator_precision(choice->accumulator);
    /* A partial sum is about as large as the typical output, however small the final sum is. */
    double sum_error = accumulator.unit * sqrt(rounding.count) / 2 +
                       rounding.f32_units * get_accumulator_precision(CB_ACCUMULATE_F32).unit / 8;
    double rms = compute_rms(values, count);
    double absolute = sum_error * rms + accumulator.floor + storage.floor;
    /* A tile's mean error is about 0.4 of its worst; uniform noise has sqrt(3) times its RMS. */
    if (winograd_applies(op, choice))
        absolute += 0.4 * sqrt(3) * rms *
                    winograd_get_relative_error(op, choice, (double)op->input.c / op->conv.groups);
    double relative = storage.unit + sum_error;
    double gain = rounding.has_inexact_constant ? 1 + accumulator.unit / 2 : 1;
    /* The pixels of a real image are alike, so a pool's roundings err in one direction, by up to
     * count / 2 units. A kernel that sums in several passes stays far below that. */
    if (has_real_data && rounding.divisor > 1)
        gain -= fmin(accumulator.unit * rounding.count / 48, 0.5);

    add_noise(values, count, gain, relative, absolute, state);
    return (relative * rms + absolute) / sqrt(3);
}

/* Moves a quarter of the elements by one step, except where the output saturates. Returns the RMS
 * of the noise. */
static double inject_step_noise(const struct cb_op *op, uint64_t *state, double *values)
{
    const struct cb_quantisation *q = &op->quantisation;
    double lowest = element_get_min(activation_element(op->output_dtype));
    double low = fmax(q->output_zero + roundf(op->min / q->output_scale), lowest);
    double high = fmin(q->output_zero + roundf(op->max / q->output_scale), lowest + UINT8_MAX);
    size_t count = op_get_category(op) == OP_MOVEMENT ? 0 : count_elements(op->output);
    for (size_t i = 0; i < count; i++) {
        *state = advance_noise(*state);
        double step = trunc(convert_noise(*state) * 4 / 3);
        values[i] += values[i] > low && values[i] < high ? step : 0;
    }
    return 0.5;
}

struct noise_source {
    const struct cb_choice *choice;
    uint64_t state;
    bool has_real_data;
    double last_rms;
};

static void inject_noise(const struct cb_op *op, double *values, void *context)
{
    struct noise_source *noise = context;
    noise->last_rms =
        dtype_is_quantised(op->output_dtype)
            ? inject_step_noise(op, &noise->state, values)
            : inject_float_noise(op, noise->choice, noise->has_real_data, &noise->state, values);
}

enum noise_kind get_noise_kind(const struct cb_choice *choice)
{
    if (choice->algorithm == CB_ALGORITHM_WINOGRAD)
        return NOISE_WINOGRAD;
    return choice->accumulator == CB_ACCUMULATE_F16 ? NOISE_F16 : NOISE_F32;
}

static bool record_values(struct checkpoint *checkpoint, const double *values, size_t count,
                          struct cb_error *error)
{
    if (!(checkpoint->values = allocate_array(count, sizeof *values, error)))
        return false;
    memcpy(checkpoint->values, values, count * sizeof *values);
    checkpoint->rms = compute_rms(values, count);
    return true;
}

static void record_error(const struct checkpoint *checkpoint, const double *values, size_t count,
                         double min_rms, struct predicted_error *predicted)
{
    double squares = 0, max_abs = 0;
    for (size_t i = 0; i < count; i++) {
        double difference = fabs(values[i] - checkpoint->values[i]);
        squares += difference * difference;
        max_abs = MAX(max_abs, difference);
    }
    predicted->rms = fmax(predicted->rms, fmax(sqrt(squares / (double)count), min_rms));
    predicted->max_abs = fmax(predicted->max_abs, max_abs);
    predicted->element_count += max_abs > 0 ? squares / (max_abs * max_abs) : 0;
}

bool error_model_compute_values(struct error_model *model, const struct workload *workload,
                                const void *const *inputs, struct cb_error *error)
{
    if (model->checkpoint_count > 0)
        return true;
    const struct cb_graph *graph = &workload->graph;
    struct graph_oracle oracle;
    bool ok = graph_oracle_init(&oracle, workload, inputs, error) &&
              choose_prefixes(graph, oracle.last_steps, &model->prefixes, error);
    add_checkpoints(model, graph);
    for (size_t i = 0; i < model->prefixes.count; i++)
        add_checkpoints(model, &model->prefixes.graphs[i]);
    for (size_t index = 0; ok && index < graph->op_count; index++) {
        const struct cb_op *op = graph->ops[index];
        size_t count = count_elements(op->output);
        struct checkpoint *checkpoint = error_model_find_checkpoint(model, index);
        const double *values = graph_oracle_step(&oracle, error);
        ok = values && (!checkpoint || record_values(checkpoint, values, count, error));
        double peak = ok ? find_peak_magnitude(values, count) : 0;
        model->peak = fmax(model->peak, peak);
        model->sum_peak =
            fmax(model->sum_peak, peak * get_operator_rules(op)->get_rounding_model(op).divisor);
    }
    graph_oracle_free(&oracle);
    if (!ok)
        error_model_free(model);
    return ok;
}

bool error_model_add_run(struct error_model *model, const struct workload *workload,
                         const void *const *inputs, const struct cb_choice *choice,
                         struct cb_error *error)
{
    enum noise_kind kind = get_noise_kind(choice);
    struct noise_source noise = {choice, 1 + model->run_counts[kind] * UINT64_C(0x9e3779b97f4a7c15),
                                 workload_has_real_data(workload)};
    struct graph_oracle oracle;
    bool ok = graph_oracle_init(&oracle, workload, inputs, error);
    oracle.perturb = inject_noise;
    oracle.context = &noise;
    for (size_t index = 0; ok && index < workload->graph.op_count; index++) {
        const struct cb_op *op = workload->graph.ops[index];
        struct checkpoint *checkpoint = error_model_find_checkpoint(model, index);
        const double *values = graph_oracle_step(&oracle, error);
        ok = values;
        size_t count = count_elements(op->output);
        /* A few float outputs can lie close to the true values by chance. */
        bool is_small = count < 64 && !dtype_is_quantised(op->output_dtype);
        if (ok && checkpoint)
            record_error(checkpoint, values, count,
                         noise.last_rms * (is_small ? sqrt((double)index + 1) : 1),
                         &checkpoint->errors[kind]);
    }
    graph_oracle_free(&oracle);
    model->run_counts[kind] += ok;
    return ok;
}

bool error_model_compute_errors(struct error_model *model, const struct workload *workload,
                                const void *const *inputs, const struct cb_choice *choice,
                                struct cb_error *error)
{
    enum noise_kind kind = get_noise_kind(choice);
    struct cb_choice *cached = &model->choices[kind];
    if (model->run_counts[kind] > 0 && cached->accumulator == choice->accumulator &&
        cached->tile_h == choice->tile_h && cached->tile_w == choice->tile_w)
        return true;
    *cached = *choice;
    model->run_counts[kind] = 0;
    for (size_t i = 0; i < model->checkpoint_count; i++)
        model->checkpoints[i].errors[kind] = (struct predicted_error){};
    return error_model_add_run(model, workload, inputs, choice, error);
}

void error_model_free(struct error_model *model)
{
    for (size_t i = 0; i < model->checkpoint_count; i++)
        free(model->checkpoints[i].values);
    *model = (struct error_model){};
}
