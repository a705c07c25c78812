/* The interface between the driver and the microkernels.
 *
 * The driver plans, allocates, fuses and partitions: a kernel never sees batches, groups, dilation,
 * depth multipliers or threads. A call describes a range of work with pointers and sizes. A kernel
 * accesses only that range and its scratch buffer, and its output bits do not depend on how the
 * work is partitioned. Outputs never alias inputs.
 *
 * Tensors have the kernel set's activation type and are aligned to one element. Strides and steps
 * are in elements. Every size is at least 1 unless stated otherwise. */
#ifndef KERNELS_KERNEL_H
#define KERNELS_KERNEL_H

#include "include/tensor.h"
#include "kernels/epilogue.h"
#include "kernels/isa.h"
#include "kernels/operator_kernel.h"
#include "kernels/winograd.h"

/* output[m][n] = epilogue(bias[n] + (input[m][k] * scale[k]) x weights[k][n]) */
struct gemm_call {
    size_t m, n, k;
    const void *input; /* the output of pack_input, if the kernel has one */
    size_t input_stride;
    const void *scale;   /* optional; always nullptr unless the kernel sets `scales_input` */
    const void *weights; /* consecutive panels of nr columns */
    size_t panel_bytes;
    void *output;
    const void *residual; /* optional; has the layout of the output */
    size_t output_stride;
    struct epilogue epilogue;
    void *scratch;
    /* Prefetch hint: the weights that this thread reads next. The size may be 0. */
    const void *next_weights;
    size_t next_weight_bytes;
    /* Prefetch hint, to be spread evenly over the call: weights of a later layer that is bound by
     * reading them. The size may be 0. */
    const void *later_weights;
    size_t later_weight_bytes;
};

/* One axis of a sliding window: tap t of output i reads input i * stride + t - padding. Indices
 * outside [0, input_size) are padding. A whole window may be padding, and input_size may be 0. */
struct axis {
    size_t input_size, output_size;
    size_t kernel_size, stride, padding;
    size_t input_step, output_step; /* the distance between consecutive indices */
};

/* A sliding window over part of one image. It has no residual. */
struct window_call {
    struct axis y, x;
    size_t channels;       /* output channels */
    size_t input_channels; /* direct kernels only; equals x.input_step */
    const void *input;     /* the input at index (0, 0) */
    const void *weights;   /* consecutive panels of nr channels */
    size_t panel_bytes;
    void *output;
    struct epilogue epilogue;
    const void *padding_pixel; /* the padding value for every input channel, plus 64 bytes */
    void *scratch;
};

/* The unpacked weights of one group. A depthwise convolution is a single group. */
struct filter {
    size_t n, k;         /* output channels, and weights per output channel */
    const void *weights; /* [n][k], where k is [kernel_h][kernel_w][input channels] */
    const void *bias;    /* [n] */
    enum scalar_type weight_type, bias_type;
    /* For the scales and zero points of a quantised type. */
    const struct cb_op *op;
    size_t first_channel; /* the output channel of `op` that is this group's first */
    struct requantisation requantisation;
};

/* The driver partitions work at multiples of mr and nr. A call may still have any number of rows
 * and panels, and its last panel may be partial. */
struct tile {
    size_t mr;    /* GEMM rows, or output rows of a window or Winograd kernel */
    size_t nr;    /* output channels per weight panel */
    size_t kr;    /* consecutive k values that are packed together */
    size_t width; /* window and Winograd kernels: output pixels along x */
};

/* One group of a convolution, as input to a kernel's estimates. */
struct problem {
    size_t m, n, k; /* m is the number of output pixels; n and k as in struct filter */
    struct tile tile;
    const struct cb_op *op;
    uint32_t midr;
};

/* The calling convention of a kernel. Each algorithm of the driver uses the kernels of one. */
enum kernel_family {
    FAMILY_GEMM,      /* run_gemm */
    FAMILY_DEPTHWISE, /* run_window; output channel c reads input channel c */
    FAMILY_DIRECT,    /* run_window; every output channel reads all input channels */
    FAMILY_WINOGRAD, /* winograd; it has no pack_weights, and estimates for m tiles of k channels */
};

/* A convolution microkernel. Its functions are called only if the CPU has `info.features`. */
struct kernel {
    struct cb_kernel info; /* the name is unique: DTYPE-FAMILY-TILE-ISA */
    enum kernel_family family;

    /* Shape constraints; 0 accepts any value. kernel_size and stride apply to both axes. */
    uint16_t kernel_size, stride, input_channels;
    /* The minimum channel count of a call. If set, a partial panel always follows a full one. */
    uint16_t min_channels;
    bool scales_input; /* supports gemm_call.scale; otherwise the driver scales a copy */

    /* Optional: any further constraint. It may not read the weights. */
    bool (*supports)(const struct problem *problem);
    /* Constant within a process. It may depend on the CPU, such as on its vector length. */
    struct tile (*get_tile)(void);
    /* Packs the panel that starts at output channel `first` into zeroed memory, unless `panel` is
     * nullptr. Returns the panel stride in bytes, which must not depend on `first`. The first panel
     * is aligned to 64 bytes. kernels/common/pack.h implements the common layouts. */
    size_t (*pack_weights)(const struct filter *filter, struct tile tile, size_t first,
                           void *panel);
    /* The driver selects the supported kernel with the lowest estimate, and the first one listed on
     * a tie. A kernel that returns INFINITY runs only if it is requested by name. */
    double (*estimate_cycles)(const struct kernel *kernel, const struct problem *problem);
    /* Optional: the scratch size of any call for `problem`. The buffer is aligned to 64 bytes, and
     * its contents are not preserved between calls. */
    size_t (*get_scratch_bytes)(const struct problem *problem);

    /* Optional, GEMM only: packs the m x k left operand of `call` into `packed`, which is aligned
     * to 64 bytes, unless it is nullptr. Returns the packed size, which depends only on m and k and
     * does not decrease with m. */
    size_t (*pack_input)(const struct gemm_call *call, void *packed);
    /* Optional, GEMM only: copies the panels of `call` to `scaled`, with weights[i][*] multiplied
     * by scale[i]. The driver uses it if the weights are smaller than the input. */
    void (*scale_weights)(void *scaled, const struct gemm_call *call, const void *scale);

    /* Optional, both or neither: a thread calls these before and after each sequence of calls to
     * this kernel, to set up per-thread CPU state. Sequences do not nest. Driver code runs between
     * the calls, so the state must be compatible with ordinary C code. */
    void (*enter_thread)(void);
    void (*exit_thread)(void);

    union {
        void (*run_gemm)(const struct gemm_call *call);
        void (*run_window)(const struct window_call *call);
        const struct winograd_transforms *winograd;
    };
};

/* The kernels of one instruction set for one data type. The sets that a CPU supports must together
 * provide operator kernels and a GEMM kernel without shape constraints. */
struct kernel_set {
    const struct isa *isa;
    enum cb_dtype dtype;
    enum cb_accumulator accumulator;
    const struct kernel *const *kernels; /* nullptr-terminated */
    /* Optional: CB_OP_TYPE_COUNT entries, indexed by enum cb_op_type. */
    const struct operator_kernel *operator_kernels;
};

/* A set of one quantised type serves all of them. */
static inline bool set_has_dtype(const struct kernel_set *set, enum cb_dtype dtype)
{
    return set->dtype == dtype || (dtype_is_quantised(set->dtype) && dtype_is_quantised(dtype));
}

/* The sets of this architecture in order of preference, nullptr-terminated. */
extern const struct kernel_set *const kernel_sets[];

#endif
