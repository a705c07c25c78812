/* Compares an output with expected values, element by element, and formats the result. */
#ifndef BENCH_VERIFY_ERROR_STATS_H
#define BENCH_VERIFY_ERROR_STATS_H

#include "bench/verify/check.h"
#include "bench/verify/tensor_view.h"

/* Callers pass expected values and bounds in chunks of at most this many elements. */
enum { CHUNK_LENGTH = 512 };

struct error_stats {
    const struct backend_instance *instance;
    size_t output_index, element_count;
    struct tensor_view output;
    double max_abs, bound_share, squared_error, squared_expected;
    size_t wrong_count;
    struct {
        size_t index;
        double expected, bound;
    } first_wrong; /* at the lowest address */
};

struct tensor_view get_output_view(const struct backend_instance *instance, size_t output_index);

/* Empty statistics of the instance's output `output_index`. */
struct error_stats error_stats_begin(const struct backend_instance *instance, size_t output_index);

/* Compares `count` elements from NHWC index `start`. */
void error_stats_add(struct error_stats *stats, size_t start, size_t count, const double *expected,
                     const double *bounds);

/* OUTCOME_OK and the accuracy, or OUTCOME_WRONG and the first wrong element. The RMS error must
 * also be at most `max_rms_error`, which may be infinite. */
enum outcome error_stats_finish(const struct error_stats *stats, double max_rms_error,
                                struct accuracy *accuracy, struct cb_error *error);

#endif
