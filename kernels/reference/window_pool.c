#include <math.h>

#include "kernels/reference/operators.h"
#include "kernels/reference/window.h"
#include "tensor.h"

void reference_window_pool(const struct reference_args *args, size_t row)
{
    const struct cb_op *op = args->op;
    const float *input = args->inputs[0];
    size_t channels = (size_t)op->output.c;
    bool is_max = op->type == CB_MAX_POOL;
    for (int32_t x = 0; x < op->output.w; x++) {
        float *results =
            (float *)args->output + (row * (size_t)op->output.w + (size_t)x) * channels;
        int32_t pixel_count = 0;
        for (size_t c = 0; c < channels; c++)
            results[c] = is_max ? -INFINITY : 0;
        for (int32_t kernel_y = 0; kernel_y < op->conv.kernel_h; kernel_y++) {
            for (int32_t kernel_x = 0; kernel_x < op->conv.kernel_w; kernel_x++) {
                size_t offset;
                bool is_inside = find_input_pixel(op, row, x, kernel_y, kernel_x, &offset);
                pixel_count += is_inside || op->average_pool.counts_padding;
                for (size_t c = 0; is_inside && c < channels; c++)
                    results[c] = is_max ? MAX(results[c], input[offset + c])
                                        : results[c] + input[offset + c];
            }
        }
        for (size_t c = 0; !is_max && c < channels; c++)
            results[c] /= (float)pixel_count;
    }
}
