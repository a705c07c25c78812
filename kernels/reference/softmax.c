#include <math.h>

#include "kernels/reference/operators.h"
#include "tensor.h"

void reference_softmax(const struct reference_args *args, size_t row)
{
    size_t width = (size_t)args->op->output.w, channels = (size_t)args->op->output.c;
    for (size_t pixel = row * width; pixel < (row + 1) * width; pixel++) {
        const float *input = (const float *)args->inputs[0] + pixel * channels;
        float *output = (float *)args->output + pixel * channels;
        float max = -INFINITY, sum = 0;
        for (size_t c = 0; c < channels; c++)
            max = MAX(max, input[c]);
        for (size_t c = 0; c < channels; c++)
            sum += output[c] = expf(input[c] - max);
        for (size_t c = 0; c < channels; c++)
            output[c] /= sum;
    }
}
