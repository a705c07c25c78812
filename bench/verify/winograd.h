/* The rounding errors of Winograd's minimal filtering algorithm, F(tile, kernel), with the
 * interpolation points 0, +-1, +-2, +-1/2 and infinity. In the notation of docs/verification.md,
 *
 *   slack = 8 * 0.41 * gain * sqrt(6 + channels / 2) * (u * (|y| + norm of t) + floor)
 *
 * The terms t pair each weight with its channel's largest input in any tile that can contain the
 * output. `gain` is the transforms' worst amplification: 2 for F(2, 3), 32 for F(4, 3), 47 for
 * F(6, 3) and 30 for F(4, 5). Weights from a file multiply the slack by the number of channels. */
#ifndef BENCH_VERIFY_WINOGRAD_H
#define BENCH_VERIFY_WINOGRAD_H

#include "bench/verify/rounding.h"
#include "models/data/workload.h"

/* Whether `choice` declares Winograd with a tile that `op` can use. */
bool winograd_applies(const struct cb_op *op, const struct cb_choice *choice);

/* False, with the reason, unless the declared tile applies to some operator of `graph`. */
bool winograd_validate_declaration(const struct cb_graph *graph, const struct cb_choice *choice,
                                   struct cb_error *error);

/* The input pixels that one tile reads along an axis, in units of the dilation. */
static inline int32_t winograd_get_input_tile(int32_t tile, int32_t kernel)
{
    return kernel > 1 ? tile + kernel - 1 : 1;
}

/* The standard deviation of the rounding error at the worst position of a tile, relative to the
 * norm of an output's terms, if `term_count` products are summed between the transforms. */
double winograd_get_relative_error(const struct cb_op *op, const struct cb_choice *choice,
                                   double term_count);

/* The counterparts of get_sum_precision and of the oracle's magnitudes, for a graph of one
 * convolution. A magnitude covers every input that can share a tile with the output. The caller
 * frees them; nullptr if memory runs out. */
struct precision winograd_get_sum_precision(const struct workload *workload,
                                            const struct cb_choice *choice);
float *winograd_compute_magnitudes(const struct workload *workload, const struct cb_choice *choice,
                                   const void *input, struct cb_error *error);

#endif
