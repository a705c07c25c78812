/* Data with what the seeded data lack: zeros, runs of zeros, and values of one sign. */
#ifndef BENCH_VERIFY_ALTERNATE_INPUT_H
#define BENCH_VERIFY_ALTERNATE_INPUT_H

#include "models/data/workload.h"

/* Writes input `input_index` of the alternate set: values of one sign, with scattered zeros, runs
 * of zeros and whole pixels of zeros (the zero point for a quantised type). The values depend on
 * the seed and not on the primary input, so `destination` may be that input's own buffer. They are
 * small enough that no partial sum overflows FP16. Runs at about the speed of memcpy. */
void fill_alternate_input(const struct workload *workload, int input_index, void *destination);

/* Writes an input whose values all have `sign`: 1, -1 or 0. Quantised values are relative to the
 * zero point. */
void fill_one_sign_input(const struct workload *workload, int input_index, int sign,
                         void *destination);

/* Writes the first primary input with the two low bits of its elements changed at random, in a way
 * that `variant` selects; 0 changes nothing. Signs and zeros stay, so data-dependent branches do.
 */
void fill_perturbed_input(const struct workload *workload, uint32_t variant, void *destination);

/* Sets one run of 1 to `max_length` items to `zero_byte` in each interval of 4 * `max_length`. */
void insert_zero_runs(uint64_t key, void *items, size_t item_count, size_t item_bytes,
                      size_t max_length, uint8_t zero_byte);

#endif
