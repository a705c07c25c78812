/* The geometry of a convolution's windows.
 *
 * Kernels do not support dilation. The outputs of a dilated axis are split into phases, each of
 * which is an undilated convolution over every dilation-th input. */
#ifndef KERNELS_DRIVER_GEOMETRY_H
#define KERNELS_DRIVER_GEOMETRY_H

#include "kernels/driver/range.h"
#include "kernels/kernel.h"

/* Tap t of output i reads input i * stride + t * dilation - padding. */
struct conv_axis {
    ptrdiff_t input_size, output_size, kernel_size, stride, dilation, padding;
};

struct conv_axis get_y_axis(const struct cb_op *op);
struct conv_axis get_x_axis(const struct cb_op *op);

/* The distance from the first input of `output_count` consecutive outputs to past their last. */
size_t get_input_extent(const struct conv_axis *axis, size_t output_count);
/* The inputs from the first to the last that `outputs` read, without padding. May be empty. */
struct range get_input_range(const struct conv_axis *axis, struct range outputs);

/* The input pixels that the output `pixels` of the batch read, in whole rows. May be empty.
 * `get_input_rows` returns the rows that one output row of an image reads, and is monotonic. */
struct range map_output_rows(const struct cb_op *op, struct range pixels,
                             struct range (*get_input_rows)(const struct cb_op *, size_t row));
/* The get_input_rows of a sliding window. */
struct range get_window_rows(const struct cb_op *op, size_t row);

/* The stride within a phase, which is the stride that a kernel sees. */
size_t get_phase_stride(ptrdiff_t stride, ptrdiff_t dilation);
size_t count_phases(const struct conv_axis *axis);
/* Returns the phase that starts at outputs.first, up to outputs.end. The steps are those of the
 * tensors. Sets `first_input` to the index of the phase's first input, if it has one. */
struct axis get_phase_axis(const struct conv_axis *axis, struct range outputs, size_t input_step,
                           size_t output_step, size_t *first_input);

/* True if output pixel i reads input pixel i only, so that the input is already a GEMM operand. */
bool is_pointwise(const struct cb_op *op);

#endif
