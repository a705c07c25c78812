#include "bench/worker/input_probe.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "bench/verify/tensor_view.h"
#include "tensor.h"

enum { WORD_BYTES = sizeof(uint32_t) };

/* A network dilutes a change to one pixel, so it gets a longer span. At this ratio, toggling the
 * span takes under 0.1% of the network's time. */
enum { NETWORK_MACS_PER_WORD = 16384 };

/* The least change that counts, far above what a varying order of summation causes: as a share of
 * the output's RMS, and in quantisation steps. */
static constexpr double min_relative_change = 0.05;
static constexpr double min_quantised_change = 3;

/* The sign bits of floats; a quarter of the range of quantised values. */
static uint32_t get_toggle_mask(enum cb_dtype dtype)
{
    return dtype == CB_F32 ? 0x80000000 : dtype == CB_F16 ? 0x80008000 : 0x40404040;
}

bool bind_input_probe(const struct backend_instance *instance, const struct input_probe *probe,
                      struct probe_state *state, struct cb_error *error)
{
    const struct workload *workload = instance->workload;
    *state = (struct probe_state){};
    if (!probe->word_count)
        return true;
    if (probe->input_word + probe->word_count > workload->input_bytes[0] / WORD_BYTES ||
        (probe->has_output_word &&
         probe->output_word >= divide_up(workload->output_bytes, WORD_BYTES)))
        return cb_fail(error, "the input probe lies outside the case's tensors");
    uint32_t *input = (uint32_t *)instance->buffers.inputs[0] + probe->input_word;
    const uint32_t *output = instance->buffers.output;
    /* Without an output word the probe watches the input itself, which always changes. */
    *state = (struct probe_state){input, probe->word_count, get_toggle_mask(workload->graph.dtype),
                                  probe->has_output_word ? output + probe->output_word : input};
    return true;
}

static size_t get_span_words(const struct workload *workload)
{
    uint64_t macs = 0;
    for (size_t i = 0; workload->graph.op_count > 1 && i < workload->graph.op_count; i++)
        macs += op_count_macs(workload->graph.ops[i]);
    return MIN(MAX(macs / NETWORK_MACS_PER_WORD, 1), workload->input_bytes[0] / WORD_BYTES);
}

static double get_element(const void *address, enum cb_dtype dtype)
{
    return tensor_view_get_value(&(struct tensor_view){address, dtype, CB_NHWC}, 0);
}

/* Sets the probe's output word to the one that differs most from `previous_output`, if enough. */
static void find_output_word(const struct backend_instance *instance, const void *previous_output,
                             struct input_probe *probe)
{
    enum { BLOCK_BYTES = 256 };
    enum cb_dtype dtype = instance->workload->graph.dtype;
    size_t output_bytes = instance->workload->output_bytes, element_bytes = dtype_bytes(dtype);
    const char *before = previous_output, *after = instance->buffers.output;
    uint8_t poison = get_poison_byte(dtype);
    double largest_change = 0, square_sum = 0, element_count = 0;
    for (size_t block = 0; block < output_bytes; block += BLOCK_BYTES) {
        size_t end = MIN(block + BLOCK_BYTES, output_bytes);
        if (memcmp(before + block, after + block, end - block) == 0)
            continue;
        for (size_t offset = block; offset < end; offset += element_bytes) {
            double value = get_element(before + offset, dtype);
            double change = fabs(get_element(after + offset, dtype) - value);
            square_sum += value * value;
            element_count++;
            /* An instance's first iteration compares the new value with the poison. */
            bool equals_poison = element_bytes == 1 && (uint8_t)after[offset] == poison;
            if (isfinite(change) && !equals_poison && change > largest_change) {
                largest_change = change;
                probe->output_word = offset / WORD_BYTES;
            }
        }
    }
    probe->has_output_word =
        largest_change > 0 &&
        largest_change >= (dtype_is_quantised(dtype)
                               ? min_quantised_change
                               : min_relative_change * sqrt(square_sum / element_count));
}

enum outcome find_input_probe(const struct backend_instance *instance, struct input_probe *probe,
                              struct cb_error *error)
{
    const struct workload *workload = instance->workload;
    *probe = (struct input_probe){.word_count = get_span_words(workload)};
    if (!probe->word_count)
        return OUTCOME_OK;
    void *previous_output = malloc(workload->output_bytes);
    if (!previous_output) {
        cb_fail(error, "out of memory: a copy of the output needs %zu bytes",
                workload->output_bytes);
        return OUTCOME_NO_MEMORY;
    }
    memcpy(previous_output, instance->buffers.output, workload->output_bytes);

    /* The end of the input comes first: a kernel reads it last, long after the probe's store. The
     * others are for words that are zero, clamped away or skipped by a stride. */
    size_t last = workload->input_bytes[0] / WORD_BYTES - probe->word_count;
    const size_t candidates[] = {last, 0, last / 2, last / 3};
    enum outcome outcome = OUTCOME_OK;
    for (size_t i = 0; i < COUNT_OF(candidates) && outcome == OUTCOME_OK && !probe->has_output_word;
         i++) {
        struct probe_state state;
        probe->input_word = candidates[i];
        if (!bind_input_probe(instance, probe, &state, error)) {
            outcome = OUTCOME_FAILED;
            break;
        }
        toggle_probe(&state);
        outcome = backend_instance_run(instance, error);
        toggle_probe(&state);
        find_output_word(instance, previous_output, probe);
    }
    free(previous_output);
    return outcome;
}
