#include <string.h>

#include "kernels/reference/operators.h"

/* The output has one row for each image. */
void reference_global_average_pool(const struct reference_args *args, size_t row)
{
    struct cb_shape shape = args->op->input;
    size_t pixel_count = (size_t)shape.h * (size_t)shape.w, channels = (size_t)shape.c;
    const float *image = (const float *)args->inputs[0] + row * pixel_count * channels;
    float *means = (float *)args->output + row * channels;
    memset(means, 0, channels * sizeof *means);
    for (size_t pixel = 0; pixel < pixel_count; pixel++)
        for (size_t c = 0; c < channels; c++)
            means[c] += image[pixel * channels + c];
    for (size_t c = 0; c < channels; c++)
        means[c] /= (float)pixel_count;
}
