/* One convolution: its packed weights, and its execution by the selected algorithm and kernel. */
#ifndef KERNELS_DRIVER_CONV_H
#define KERNELS_DRIVER_CONV_H

#include "kernels/driver/format.h"
#include "kernels/driver/geometry.h"
#include "kernels/driver/selection.h"

struct conv {
    /* Set by the caller before conv_prepare. */
    struct selection selection;
    struct epilogue epilogue;
    /* The CB_MULTIPLY kernel if a per-channel scale of the input is fused, otherwise nullptr. */
    const struct operator_kernel *scale_kernel;
    struct fixed_point_binary scale_constants; /* if the type is quantised */
    /* Elements per pixel; conv_prepare replaces 0 with the channel count. A residual has the
     * output's stride. A larger input_stride requires algorithm.strides_input and no fused scale.
     */
    size_t input_stride, output_stride;

    /* Set by conv_prepare. */
    size_t element_bytes; /* of an activation */
    uint8_t padding_byte;
    void *padding_pixel;
    size_t panel_bytes, panel_count, group_bytes; /* the packed weights of one group */
    /* Per group. A slice is the unit of partitioning by output channels: one panel, or two if the
     * kernel cannot run the last one separately. */
    size_t slice_count;
    size_t weight_bytes;
    /* A task's scratch has the kernel's buffer at offset 0, and the algorithm's at buffer_offset.
     */
    size_t buffer_offset, scratch_bytes;

    /* Set by algorithm.plan. */
    size_t pixel_step; /* output pixels are partitioned at multiples of this */
    size_t row_step;   /* the output rows of a tile; 0 if tiles do not follow image rows */
    size_t block_size; /* the most GEMM rows or output rows per kernel call; 0 for no limit */
    size_t packed_input_offset; /* in the scratch, if the kernel has pack_input */
    bool scales_weights;        /* the fused scale is applied to the weights, not to the input */
    size_t padding_bytes; /* the size of padding_pixel, if the algorithm needs more than a pixel */
    size_t pack_buffer_bytes;
    struct {
        size_t point_bytes, bias_offset; /* in the packed weights of one group */
        float output_scale;              /* set by conv_pack_weights */
    } winograd;

    void *pack_buffer; /* zeroed memory for algorithm.pack_weights; conv_pack_weights frees it */
    char *weights;     /* set by conv_pack_weights */

    /* Set by plan_weight_prefetch: what all GEMM calls together prefetch; see struct gemm_call. */
    const char *later_weights;
    size_t later_weight_bytes;
};

/* The work of one call of conv_run. Pixel indices run through the whole batch. */
struct conv_task {
    struct range pixels; /* output pixels; whole rows if conv.row_step is set */
    struct range slices; /* indices run through all groups */
    /* These two may hold only some rows of their tensors, starting at the origin pixels. */
    const char *input;
    char *output;
    size_t input_origin, output_origin;
    const char *scale, *residual; /* whole tensors, or nullptr */
    char *scratch;
    const char *next_weights; /* as in struct gemm_call */
    size_t next_weight_bytes;
};

/* Returns false if out of memory. Call conv_free in either case. */
bool conv_prepare(struct conv *conv);
/* `weights` is conv.weight_bytes of zeroed, cache-line-aligned memory, owned by the caller. */
void conv_pack_weights(struct conv *conv, char *weights);
void conv_run(const struct conv *conv, const struct conv_task *task);
void conv_free(struct conv *conv);

#endif
