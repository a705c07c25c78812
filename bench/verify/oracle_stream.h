/* Reads the oracle's result for a graph of one operator, chunk by chunk. The result of a large
 * convolution is computed in bands of rows, so that it never exists as a whole. */
#ifndef BENCH_VERIFY_ORACLE_STREAM_H
#define BENCH_VERIFY_ORACLE_STREAM_H

#include "bench/verify/oracle.h"

/* Over a whole result, which it borrows, only the first member is set. */
struct oracle_stream {
    struct oracle_result result;
    const struct workload *workload; /* set if `result` is a band, which the stream owns */
    const void *input;
    bool with_magnitudes;
    size_t begin, end; /* the band's indices in the whole result */
};

bool can_compute_in_bands(const struct cb_op *op);

/* Sets `chunk` to the result from index `start`, and lowers `count` to the number of elements that
 * it has. It is valid until the next call. False if memory runs out. */
bool oracle_stream_read(struct oracle_stream *stream, size_t start, size_t *count,
                        struct oracle_result *chunk, struct cb_error *error);
void oracle_stream_close(struct oracle_stream *stream);

#endif
