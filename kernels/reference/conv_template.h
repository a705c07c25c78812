/* Defines the function ACCUMULATE_ROW, which sums products of VALUEs in ACCUMULATORs for one row of
 * the output, and its helper ADD_PRODUCTS. */

/* Adds the products of `input_count` input channels, in their order, to each of the sums. */
[[gnu::always_inline]] static inline void ADD_PRODUCTS(const VALUE *inputs, size_t input_count,
                                                       const VALUE *weights, size_t weight_stride,
                                                       ACCUMULATOR *restrict sums, size_t sum_count)
{
    for (size_t o = 0; o < sum_count; o++)
        for (size_t i = 0; i < input_count; i++)
            sums[o] += (ACCUMULATOR)(inputs[i] * weights[i * weight_stride + o]);
}

[[gnu::always_inline]] static inline void ACCUMULATE_ROW(const struct cb_op *op, const VALUE *input,
                                                         const VALUE *weights, size_t row,
                                                         ACCUMULATOR *restrict accumulators)
{
    size_t channels = (size_t)op->output.c;
    size_t groups = (size_t)op->conv.groups;
    size_t group_inputs = (size_t)op->input.c / groups;
    size_t group_outputs = channels / groups;

    memset(accumulators, 0, (size_t)op->output.w * channels * sizeof *accumulators);
    for (int32_t kernel_y = 0; kernel_y < op->conv.kernel_h; kernel_y++) {
        for (int32_t kernel_x = 0; kernel_x < op->conv.kernel_w; kernel_x++) {
            for (int32_t x = 0; x < op->output.w; x++) {
                size_t offset;
                if (!find_input_pixel(op, row, x, kernel_y, kernel_x, &offset))
                    continue;
                const VALUE *pixel = input + offset;
                ACCUMULATOR *sums = accumulators + (size_t)x * channels;

                if (group_inputs == 1 && group_outputs == 1) {
                    for (size_t c = 0; c < channels; c++)
                        sums[c] += (ACCUMULATOR)(pixel[c] * weights[c]);
                    continue;
                }
                for (size_t o = 0; o < channels; o += group_outputs, pixel += group_inputs) {
                    size_t i = 0;
                    for (; i + INPUT_STEP <= group_inputs; i += INPUT_STEP)
                        ADD_PRODUCTS(pixel + i, INPUT_STEP, weights + i * channels + o, channels,
                                     sums + o, group_outputs);
                    for (; i < group_inputs; i++)
                        ADD_PRODUCTS(pixel + i, 1, weights + i * channels + o, channels, sums + o,
                                     group_outputs);
                }
            }
            weights += group_inputs * channels;
        }
    }
}

#undef ACCUMULATE_ROW
#undef ADD_PRODUCTS
#undef VALUE
#undef ACCUMULATOR
