/* An algorithm maps a convolution to calls of the kernels of one family. */
#ifndef KERNELS_DRIVER_ALGORITHMS_ALGORITHM_H
#define KERNELS_DRIVER_ALGORITHMS_ALGORITHM_H

#include "kernels/driver/conv.h"

/* The target size of a transformed copy of the input: it fits in L2, and has enough rows to
 * amortise reading the weights. */
enum { INPUT_COPY_BYTES = 128 << 10 };

struct algorithm {
    enum kernel_family family;
    /* An output channel reads one input channel, and the kernel sees all channels as one group. */
    bool is_channelwise;
    bool fuses_scale;    /* `run` supports conv_task.scale if the convolution has one group */
    bool fuses_residual; /* `run` supports conv_task.residual */
    bool strides_input;  /* conv.input_stride may exceed the channel count */
    bool is_transformed; /* it is not a direct sum of products, and `run` needs whole tensors */

    /* The kernel's own shape constraints are checked separately. */
    bool (*supports)(const struct cb_op *op);
    /* Optional: sets selection.gemm and selection.problem.tile.nr. False if no GEMM kernel fits. */
    bool (*select_gemm)(struct selection *selection, const struct selector *selector);
    /* For the whole convolution: the kernel's cycles plus the algorithm's. */
    double (*estimate_cycles)(const struct selection *selection);
    /* Sets the algorithm's fields of `conv`, and returns the size of its scratch buffer. If the
     * algorithm transforms the weights, it also replaces the packed sizes and buffer_offset. */
    size_t (*plan)(struct conv *conv);
    /* Fills conv->weights, which is zeroed. */
    void (*pack_weights)(struct conv *conv);
    /* Computes the pixels of `task` for `channels` of `group`, whose first panel is `weights`. */
    void (*run)(const struct conv *conv, const struct conv_task *task, size_t group,
                struct range channels, const void *weights);
};

/* nullptr-terminated. The first entry wins a tie between estimates. */
extern const struct algorithm *const algorithms[];

/* The pack_weights of an algorithm that passes the weights to its kernel untransformed. */
void pack_filter_panels(struct conv *conv);

/* The kernel's estimate for all groups. */
static inline double estimate_kernel_cycles(const struct selection *selection)
{
    return (double)selection->group_count *
           selection->kernel->estimate_cycles(selection->kernel, &selection->problem);
}

#endif
