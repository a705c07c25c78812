/* Preloaded over Debian 13's XNNPACK, this behaves as a current one does on a CPU with SME, for
 * graphs of one float convolution (see xnn_subgraph_optimize_packed_lhs in its src/subgraph.c):
 * - The runtime creates packed operators, PF16 and PF32. Their GEMMs accumulate in FP32.
 * - A depthwise convolution gets the packed type too, but keeps its NEON kernel.
 * - The operator API is unchanged: its f16 GEMMs accumulate in FP16. */
#include <dlfcn.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <xnnpack.h>

#include "half.h"
#include "tensor.h"

#define REAL(function) ((typeof(function) *)dlsym(RTLD_NEXT, #function))

enum { MAX_VALUES = 8, MAX_RUNTIMES = 16 };

static struct fake_runtime {
    xnn_runtime_t handle;
    bool is_profiled;
    struct value {
        enum xnn_datatype type;
        size_t dims[4];
        void *data;
    } values[MAX_VALUES];
    struct cb_conv conv;
    size_t group_input_channels, group_output_channels;
    float min, max;
    uint32_t input_id, filter_id, bias_id, output_id;
} subgraph_state, runtimes[MAX_RUNTIMES];

static struct fake_runtime *find_runtime(xnn_runtime_t handle)
{
    for (size_t i = 0; i < MAX_RUNTIMES; i++)
        if (runtimes[i].handle == handle)
            return &runtimes[i];
    abort();
}

enum xnn_status xnn_define_tensor_value(xnn_subgraph_t subgraph, enum xnn_datatype datatype,
                                        size_t num_dims, const size_t *dims, const void *data,
                                        uint32_t external_id, uint32_t flags, uint32_t *id_out)
{
    enum xnn_status status = REAL(xnn_define_tensor_value)(subgraph, datatype, num_dims, dims, data,
                                                           external_id, flags, id_out);
    struct value *value = &subgraph_state.values[*id_out];
    *value = (struct value){datatype, .data = (void *)data};
    memcpy(value->dims, dims, num_dims * sizeof *dims);
    return status;
}

enum xnn_status xnn_define_convolution_2d(
    xnn_subgraph_t subgraph, uint32_t input_padding_top, uint32_t input_padding_right,
    uint32_t input_padding_bottom, uint32_t input_padding_left, uint32_t kernel_height,
    uint32_t kernel_width, uint32_t subsampling_height, uint32_t subsampling_width,
    uint32_t dilation_height, uint32_t dilation_width, uint32_t groups, size_t group_input_channels,
    size_t group_output_channels, float output_min, float output_max, uint32_t input_id,
    uint32_t filter_id, uint32_t bias_id, uint32_t output_id, uint32_t flags)
{
    struct fake_runtime *state = &subgraph_state;
    state->conv = (struct cb_conv){(int32_t)kernel_height,
                                   (int32_t)kernel_width,
                                   (int32_t)subsampling_height,
                                   (int32_t)subsampling_width,
                                   (int32_t)dilation_height,
                                   (int32_t)dilation_width,
                                   .pad_top = (int32_t)input_padding_top,
                                   .pad_left = (int32_t)input_padding_left,
                                   .groups = (int32_t)groups};
    state->group_input_channels = group_input_channels;
    state->group_output_channels = group_output_channels;
    state->min = output_min;
    state->max = output_max;
    state->input_id = input_id;
    state->filter_id = filter_id;
    state->bias_id = bias_id;
    state->output_id = output_id;
    return REAL(xnn_define_convolution_2d)(
        subgraph, input_padding_top, input_padding_right, input_padding_bottom, input_padding_left,
        kernel_height, kernel_width, subsampling_height, subsampling_width, dilation_height,
        dilation_width, groups, group_input_channels, group_output_channels, output_min, output_max,
        input_id, filter_id, bias_id, output_id, flags);
}

enum xnn_status xnn_create_runtime_v2(xnn_subgraph_t subgraph, pthreadpool_t threadpool,
                                      uint32_t flags, xnn_runtime_t *runtime_out)
{
    enum xnn_status status = REAL(xnn_create_runtime_v2)(subgraph, threadpool, flags, runtime_out);
    subgraph_state.handle = *runtime_out;
    subgraph_state.is_profiled = flags & XNN_FLAG_BASIC_PROFILING;
    *find_runtime(nullptr) = subgraph_state;
    return status;
}

enum xnn_status xnn_delete_runtime(xnn_runtime_t runtime)
{
    find_runtime(runtime)->handle = nullptr;
    return REAL(xnn_delete_runtime)(runtime);
}

enum xnn_status xnn_setup_runtime_v2(xnn_runtime_t runtime, size_t num_external_values,
                                     const struct xnn_external_value *external_values)
{
    for (size_t i = 0; i < num_external_values; i++)
        find_runtime(runtime)->values[external_values[i].id].data = external_values[i].data;
    return REAL(xnn_setup_runtime_v2)(runtime, num_external_values, external_values);
}

static bool is_f16(const struct fake_runtime *state)
{
    return state->values[state->input_id].type == xnn_datatype_fp16;
}

static bool is_depthwise(const struct fake_runtime *state)
{
    return state->group_input_channels == 1 && state->group_output_channels == 1;
}

static float load_value(const struct value *value, size_t index)
{
    return value->type == xnn_datatype_fp16 ? half_to_float(((const uint16_t *)value->data)[index])
                                            : ((const float *)value->data)[index];
}

/* For a batch of one. */
static float compute_output(const struct fake_runtime *state, size_t y, size_t x, size_t channel)
{
    const struct cb_conv *conv = &state->conv;
    const struct value *input = &state->values[state->input_id];
    size_t depth = state->group_input_channels;
    size_t first_channel = channel / state->group_output_channels * depth;
    size_t kernel_size = (size_t)conv->kernel_h * conv->kernel_w;
    float sum = load_value(&state->values[state->bias_id], channel);
    for (size_t tap = 0; tap < kernel_size; tap++) {
        size_t row = y * conv->stride_h + tap / conv->kernel_w * conv->dilation_h - conv->pad_top;
        size_t column =
            x * conv->stride_w + tap % conv->kernel_w * conv->dilation_w - conv->pad_left;
        for (size_t i = 0; row < input->dims[1] && column < input->dims[2] && i < depth; i++)
            sum += load_value(input, (row * input->dims[2] + column) * input->dims[3] +
                                         first_channel + i) *
                   load_value(&state->values[state->filter_id],
                              (channel * kernel_size + tap) * depth + i);
    }
    return fminf(fmaxf(sum, state->min), state->max);
}

enum xnn_status xnn_invoke_runtime(xnn_runtime_t runtime)
{
    const struct fake_runtime *state = find_runtime(runtime);
    if (!is_f16(state) || is_depthwise(state))
        return REAL(xnn_invoke_runtime)(runtime);
    const struct value *output = &state->values[state->output_id];
    uint16_t *next = output->data;
    for (size_t y = 0; y < output->dims[1]; y++)
        for (size_t x = 0; x < output->dims[2]; x++)
            for (size_t channel = 0; channel < output->dims[3]; channel++)
                *next++ = half_from_float(compute_output(state, y, x, channel));
    return xnn_status_success;
}

enum xnn_status xnn_get_runtime_profiling_info(xnn_runtime_t runtime,
                                               enum xnn_profile_info param_name,
                                               size_t param_value_size, void *param_value,
                                               size_t *param_value_size_ret)
{
    const struct fake_runtime *state = find_runtime(runtime);
    if (!state->is_profiled || param_name != xnn_profile_info_operator_name)
        return xnn_status_invalid_state;
    bool is_pointwise = state->conv.kernel_h * state->conv.kernel_w * state->conv.groups == 1;
    const char *type = is_f16(state) ? "PF16" : "PF32";
    size_t length =
        is_pointwise
            ? snprintf(param_value, param_value_size, "Fully Connected (NC, %s) GEMM", type)
            : snprintf(param_value, param_value_size, "Convolution (NHWC, %s) %s", type,
                       is_depthwise(state) ? "DWConv" : "IGEMM");
    if (length < param_value_size)
        return xnn_status_success;
    *param_value_size_ret = length + 1;
    return xnn_status_out_of_memory;
}
