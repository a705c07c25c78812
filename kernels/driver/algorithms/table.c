#include "kernels/driver/algorithms/algorithm.h"

extern const struct algorithm gemm_algorithm, im2col_algorithm, depthwise_algorithm,
    direct_algorithm, winograd_algorithm;

const struct algorithm *const algorithms[] = {
    &gemm_algorithm,   &im2col_algorithm,   &depthwise_algorithm,
    &direct_algorithm, &winograd_algorithm, nullptr,
};
