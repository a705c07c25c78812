/* A Winograd convolution of any tile size, for stride 1 and NHWC. With FP16 sums it rounds after
 * every operation, the transforms included. */
#ifndef TESTS_BENCH_VERIFY_WINOGRAD_KERNEL_H
#define TESTS_BENCH_VERIFY_WINOGRAD_KERNEL_H

#include "convbench.h"

struct winograd_options {
    int tile_h, tile_w;
    bool sums_in_f16;
    bool replicates_right_edge; /* a fault: it reads the last column in place of the padding */
    bool drops_corner_input;    /* a fault: it skips the last element of the input */
};

/* Transforms `weights`, which replace op->weights. Free the result with free(). */
struct winograd_kernel *winograd_kernel_create(const struct cb_op *op, const float *weights,
                                               struct winograd_options options);
void winograd_kernel_run(const struct winograd_kernel *kernel, const void *input, void *output);

#endif
