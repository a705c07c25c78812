#include "bench/worker/case_checks.h"

#include <math.h>

#include "bench/verify/model_accuracy.h"
#include "bench/verify/overflow.h"
#include "bench/verify/tensor_view.h"
#include "bench/worker/input_probe.h"
#include "bench/worker/reuse_check.h"

static enum outcome check_with_oracle(struct case_session *session, struct accuracy *accuracy,
                                      struct cb_error *error)
{
    const struct backend_instance *instance = session->instance;
    if (!backend_instance_check_guards(instance, error))
        return OUTCOME_WRONG;
    const struct workload *workload = instance->workload;
    if (!session->oracle)
        session->oracle = oracle_cache_create(workload, (const void *const *)workload->inputs);
    if (session->oracle)
        return check_output(instance, session->oracle, accuracy, error);
    cb_fail(error, "out of memory for the oracle");
    return OUTCOME_NO_MEMORY;
}

/* Accepts the current output if it has `expected_hash`, or else if the oracle does. */
static enum outcome check_current_output(struct case_session *session, uint64_t expected_hash,
                                         struct cb_error *error)
{
    if (backend_instance_hash_output(session->instance) == expected_hash)
        return OUTCOME_OK;
    return check_with_oracle(session, &(struct accuracy){}, error);
}

/* The output keeps the previous call's values, so a call that skips work leaves wrong ones. */
static enum outcome run_on_input(struct case_session *session, enum input_set set,
                                 struct cb_error *error)
{
    backend_instance_load_inputs(session->instance, set);
    return backend_instance_run(session->instance, error);
}

static enum outcome check_on_input(struct case_session *session, enum input_set set,
                                   const struct output_hashes *expected, struct cb_error *error)
{
    enum outcome outcome = run_on_input(session, set, error);
    uint64_t hash = set == INPUT_PRIMARY ? expected->primary : expected->alternate;
    return outcome == OUTCOME_OK ? check_current_output(session, hash, error) : outcome;
}

/* Prefixes the message of a wrong output with `context`. */
static enum outcome add_context(enum outcome outcome, const char *context, struct cb_error *error)
{
    if (outcome == OUTCOME_WRONG) {
        struct cb_error cause = *error;
        cb_fail(error, "%s: %s", context, cause.text);
    }
    return outcome;
}

/* A layer that reads an earlier layer's NaN must not be blamed for it. */
static bool check_inputs_are_finite(const struct workload *workload, struct cb_error *error)
{
    enum cb_dtype dtype = workload->graph.dtype;
    for (size_t input = 0; input < CB_MAX_INPUTS; input++) {
        struct tensor_view view = {workload->inputs[input], dtype, CB_NHWC};
        for (size_t i = 0; i < workload->input_bytes[input] / dtype_bytes(dtype); i++)
            if (!isfinite(tensor_view_get_value(&view, i)))
                return cb_fail(error, "an earlier layer wrote NaN or infinity into its input");
    }
    return true;
}

/* Runs the case once on its primary input, with a poisoned output. */
static enum outcome run_from_start(struct case_session *session, struct cb_error *error)
{
    if (session->layerwise) {
        if (!layerwise_runner_advance(session->layerwise, session->layer, error))
            return OUTCOME_FAILED;
        layerwise_runner_capture_inputs(session->layerwise, session->layer);
        case_session_drop_oracle(session);
    }
    backend_instance_poison_output(session->instance);
    return backend_instance_run(session->instance, error);
}

static enum outcome check_repeated_calls(struct case_session *session, int64_t call_count,
                                         uint64_t expected_hash, struct cb_error *error)
{
    enum outcome outcome = OUTCOME_OK;
    for (int64_t call = 1; call < call_count && outcome == OUTCOME_OK; call++) {
        backend_instance_poison_output(session->instance);
        outcome = backend_instance_run(session->instance, error);
        if (outcome == OUTCOME_OK)
            outcome = check_current_output(session, expected_hash, error);
    }
    return add_context(outcome, "in a later call on the same input", error);
}

static enum outcome check_changing_inputs(struct case_session *session, int64_t call_count,
                                          struct output_hashes *hashes, struct cb_error *error)
{
    if (!backend_instance_check_guards(session->instance, error))
        return OUTCOME_WRONG;
    enum outcome outcome = run_on_input(session, INPUT_ALTERNATE, error);
    if (outcome == OUTCOME_OK)
        outcome = check_with_oracle(session, &(struct accuracy){}, error);
    hashes->alternate = backend_instance_hash_output(session->instance);
    hashes->has_alternate = true;
    for (int64_t call = 1; call < call_count && outcome == OUTCOME_OK; call++)
        outcome =
            check_on_input(session, call % 2 ? INPUT_PRIMARY : INPUT_ALTERNATE, hashes, error);
    return add_context(outcome, "after the input changed to non-negative values with zeros", error);
}

/* In a layerwise run, the later layers read this one's input and output. */
static enum outcome restore_primary_input(struct case_session *session,
                                          const struct output_hashes *hashes,
                                          struct cb_error *error)
{
    if (session->layerwise)
        return add_context(check_on_input(session, INPUT_PRIMARY, hashes, error),
                           "after the input changed back", error);
    backend_instance_load_inputs(session->instance, INPUT_PRIMARY);
    backend_instance_poison_output(session->instance);
    return OUTCOME_OK;
}

enum outcome verify_open_case(struct case_session *session, const struct request *request,
                              struct reply *reply)
{
    int64_t call_count = request->call_count;
    struct backend_instance *instance = session->instance;
    struct cb_error *error = &reply->reason;
    enum outcome outcome = request->is_traced ? OUTCOME_OK : run_from_start(session, error);
    if (outcome == OUTCOME_OK)
        outcome = check_with_oracle(session, &reply->accuracy, error);
    if (outcome == OUTCOME_WRONG && session->layerwise &&
        !check_inputs_are_finite(instance->workload, error))
        return OUTCOME_FAILED;
    struct probe_context context = {session->backend, &session->target, session->oracle,
                                    find_chosen_kernel(instance)};
    if (outcome == OUTCOME_WRONG)
        explain_fp16_overflow(instance, &context, error);
    if (outcome != OUTCOME_OK)
        return outcome;
    reply->hashes.primary = backend_instance_hash_output(instance);

    outcome = check_repeated_calls(session, call_count, reply->hashes.primary, error);
    if (outcome == OUTCOME_OK && !request->is_traced)
        outcome = find_input_probe(instance, &reply->probe, error);
    if (outcome == OUTCOME_OK)
        outcome = check_changing_inputs(session, call_count, &reply->hashes, error);
    /* Peers take most of a job's time, so they get this check in `verify` only. */
    if (outcome == OUTCOME_OK && (instance->backend->role == CB_ROLE_OWN || call_count > 1))
        outcome = check_result_reuse(instance, &reply->probe, error);
    const struct workload *workload = instance->workload;
    if (outcome == OUTCOME_OK && network_is_model(workload->network) &&
        workload->data.files.inputs[0] && (!request->is_traced || workload->data.files.expected[0]))
        outcome =
            measure_model_accuracy(instance, &context, &reply->accuracy, &reply->details, error);
    if (outcome == OUTCOME_OK)
        outcome = restore_primary_input(session, &reply->hashes, error);
    if (outcome == OUTCOME_OK && !bind_input_probe(instance, &reply->probe, &session->probe, error))
        outcome = OUTCOME_FAILED;
    /* The one-sign instance of a network also checks its Winograd layers. */
    bool with_one_sign = !request->is_traced || instance->choice.algorithm != CB_ALGORITHM_DIRECT;
    if (outcome == OUTCOME_OK)
        outcome = check_exact(&context, with_one_sign, error);
    return outcome;
}

/* Leaves the output for the primary input: that of the last timed iteration, if it had that one. */
static enum outcome finish_timing(struct case_session *session, struct cb_error *error)
{
    if (session->layerwise)
        return run_from_start(session, error);
    if (session->probe.toggle_count % 2 == 0)
        return OUTCOME_OK;
    toggle_probe(&session->probe);
    return backend_instance_run(session->instance, error);
}

enum outcome check_timed_case(struct case_session *session, const struct output_hashes *expected,
                              struct cb_error *error)
{
    if (!session->was_timed)
        return OUTCOME_OK;
    enum outcome outcome = finish_timing(session, error);
    if (outcome == OUTCOME_OK)
        outcome = check_current_output(session, expected->primary, error);
    if (outcome == OUTCOME_OK && !backend_instance_check_guards(session->instance, error))
        outcome = OUTCOME_WRONG;
    if (outcome != OUTCOME_OK || !expected->has_alternate)
        return outcome;
    outcome = add_context(check_on_input(session, INPUT_ALTERNATE, expected, error),
                          "after it was timed and the input changed", error);
    return outcome == OUTCOME_OK && session->layerwise
               ? restore_primary_input(session, expected, error)
               : outcome;
}
