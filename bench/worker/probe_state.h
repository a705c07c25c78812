/* A struct input_probe, bound to the buffers of an instance. Inline, because it is timed. */
#ifndef BENCH_WORKER_PROBE_STATE_H
#define BENCH_WORKER_PROBE_STATE_H

#include <stddef.h>
#include <stdint.h>

struct probe_state {
    uint32_t *input;
    size_t word_count;
    uint32_t mask;          /* the bits to flip in each input word */
    const uint32_t *output; /* a word that must change whenever the input does */
    uint64_t toggle_count;  /* odd while the input differs from the loaded one */
    uint64_t stale_count;   /* iterations that left `output` unchanged */
};

/* Call before an iteration. Returns the value for check_probe. */
static inline uint32_t toggle_probe(struct probe_state *probe)
{
    const uint32_t previous_output = *probe->output, mask = probe->mask;
    uint32_t *const input = probe->input;
    input[0] ^= mask;
    for (size_t i = 1, count = probe->word_count; i < count; i++)
        input[i] ^= mask;
    probe->toggle_count++;
    return previous_output;
}

static inline void check_probe(struct probe_state *probe, uint32_t previous_output)
{
    probe->stale_count += *probe->output == previous_output;
}

/* Calls `run` on a changed input. */
static inline bool run_with_probe(struct probe_state *probe, bool (*run)(void *), void *state)
{
    const uint32_t previous_output = toggle_probe(probe);
    const bool ok = run(state);
    check_probe(probe, previous_output);
    return ok;
}

#endif
