/* Selects the kernel of an operator, and the algorithm of a convolution. */
#ifndef KERNELS_DRIVER_SELECTION_H
#define KERNELS_DRIVER_SELECTION_H

#include "kernels/kernel.h"

/* What may be selected. */
struct selector {
    const struct kernel_set *const *sets; /* as kernel_sets */
    enum cb_dtype dtype;
    const struct cb_target *target;
    bool excludes_winograd;
};

/* The GEMM that an algorithm calls beside the selected kernel. `problem` is its largest call. */
struct inner_gemm {
    const struct kernel_set *set;
    const struct kernel *kernel;
    struct problem problem;
};

struct selection {
    const struct algorithm *algorithm;
    const struct kernel_set *set;
    const struct kernel *kernel;
    bool is_requested;      /* the kernel is cb_target.kernel */
    struct problem problem; /* of one group */
    size_t group_count;     /* 1 for a channelwise algorithm */
    double cycles;          /* the estimate for the whole convolution */
    struct inner_gemm gemm; /* set by algorithm.select_gemm */
};

/* Returns kernel `index` across all `sets`, or nullptr past the last. `set` is optional. */
const struct kernel *get_kernel(const struct kernel_set *const *sets, size_t index,
                                const struct kernel_set **set);

bool can_execute_kernel(const struct cb_target *target, const struct kernel_set *set,
                        const struct kernel *kernel);

/* Fails if `target` supports no set that has operator kernels for `dtype`. */
bool selector_init(struct selector *selector, const struct kernel_set *const *sets,
                   enum cb_dtype dtype, const struct cb_target *target, struct cb_error *reason);

/* Returns the first supported set that has an operator kernel for `type`, or nullptr. */
const struct kernel_set *select_operator_set(const struct selector *selector, enum cb_op_type type);

/* Returns the requested kernel if it supports `op`, otherwise the one with the lowest estimate.
 * `kernel` is nullptr if none supports `op`. */
struct selection select_conv_kernel(const struct selector *selector, const struct cb_op *op);

/* Reports why the requested kernel was not selected for any operator. Returns false. */
bool decline_requested_kernel(const struct selector *selector, struct cb_error *reason);

#endif
