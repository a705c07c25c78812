#include "bench/verify/oracle_stream.h"

/* The oracle packs the weights again for each band, which has at least this many pixels. */
enum { MIN_BAND_PIXELS = 1024 };

bool can_compute_in_bands(const struct cb_op *op)
{
    return op->type == CB_CONV && (int64_t)op->output.h * op->output.w >= MIN_BAND_PIXELS;
}

/* The band begins with the row of index `start`, and ends within its image. */
static bool compute_band(struct oracle_stream *stream, size_t start, struct cb_error *error)
{
    const struct cb_op *op = stream->workload->graph.ops[0];
    size_t width = (size_t)op->output.w, height = (size_t)op->output.h;
    size_t row_length = width * (size_t)op->output.c, row = start / row_length;
    size_t row_count = MIN(MAX(divide_up(MIN_BAND_PIXELS, width), (size_t)op->conv.kernel_h),
                           height - row % height);
    oracle_result_free(&stream->result);
    stream->begin = stream->end = row * row_length;
    if (!oracle_compute_rows(stream->workload, stream->input, row, row_count,
                             stream->with_magnitudes, &stream->result, error))
        return false;
    stream->end += row_count * row_length;
    return true;
}

bool oracle_stream_read(struct oracle_stream *stream, size_t start, size_t *count,
                        struct oracle_result *chunk, struct cb_error *error)
{
    if (stream->workload) {
        if ((start < stream->begin || start >= stream->end) && !compute_band(stream, start, error))
            return false;
        *count = MIN(*count, stream->end - start);
    }
    const struct oracle_result *result = &stream->result;
    size_t offset = start - stream->begin;
    *chunk = (struct oracle_result){result->values + offset,
                                    result->magnitudes ? result->magnitudes + offset : nullptr};
    return true;
}

void oracle_stream_close(struct oracle_stream *stream)
{
    if (stream->workload)
        oracle_result_free(&stream->result);
}
