#include "bench/backends/xnnpack/probe.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench/backends/arena.h"
#include "bench/backends/xnnpack/instance.h"
#include "bench/backends/xnnpack/kernel_name.h"
#include "half.h"
#include "tensor.h"

/* A graph of one operator, with its buffers. */
struct probe {
    const struct cb_op *op;
    struct cb_graph graph;
    struct cb_buffers buffers;
    struct xnnpack_instance *instance;
};

/* Call close_probe after a failure too. */
static bool open_probe(struct probe *probe, const struct xnnpack_api *api, const struct cb_op *op,
                       bool profile)
{
    *probe = (struct probe){
        op,
        {sizeof probe->graph, op->output_dtype, CB_NHWC, 1, &probe->op},
        {
            .size = sizeof probe->buffers,
            .inputs = {tensor_allocate(tensor_get_bytes(cb_get_input_tensor(op, 0)) +
                                       XNN_EXTRA_BYTES)},
            .output = tensor_allocate(tensor_get_bytes(cb_get_output_tensor(op))),
        },
    };
    if (probe->buffers.inputs[0] && probe->buffers.output)
        probe->instance = xnnpack_instance_create(api, &probe->graph, &probe->buffers,
                                                  (struct xnnpack_options){.profile = profile},
                                                  &(struct cb_error){});
    return probe->instance;
}

static void close_probe(struct probe *probe)
{
    xnnpack_instance_destroy(probe->instance);
    free((void *)probe->buffers.inputs[0]);
    free(probe->buffers.output);
}

/* Returns a convolution with few channels and pixels that keeps all by which XNNPACK selects a
 * kernel family: the kernel size, and whether it is strided, dilated, padded or depthwise. It uses
 * the first weights of `op`. The window of output pixel (pad_top, pad_left) has no padding. */
static struct cb_op shrink_conv(const struct cb_op *op)
{
    const struct cb_conv *original = &op->conv;
    struct cb_conv conv = {
        .kernel_h = original->kernel_h,
        .kernel_w = original->kernel_w,
        .stride_h = MIN(original->stride_h, 2),
        .stride_w = MIN(original->stride_w, 2),
        .dilation_h = MIN(original->dilation_h, 2),
        .dilation_w = MIN(original->dilation_w, 2),
        .pad_top = MIN(original->pad_top, 1),
        .pad_right = MIN(original->pad_right, 1),
        .pad_bottom = MIN(original->pad_bottom, 1),
        .pad_left = MIN(original->pad_left, 1),
        .groups = MIN(original->groups, 2),
    };
    struct cb_op small = *op;
    small.inputs[0] = CB_GRAPH_INPUT(0);
    small.conv = conv;
    /* One row and one column more than the window. */
    small.input = (struct cb_shape){1, (conv.kernel_h - 1) * conv.dilation_h + 2,
                                    (conv.kernel_w - 1) * conv.dilation_w + 2,
                                    conv.groups * MIN(op->input.c / original->groups, 2)};
    small.output = (struct cb_shape){1, (1 + conv.pad_top + conv.pad_bottom) / conv.stride_h + 1,
                                     (1 + conv.pad_left + conv.pad_right) / conv.stride_w + 1,
                                     conv.groups * MIN(op->output.c / original->groups, 2)};
    return small;
}

static struct cb_op make_pointwise_conv(enum cb_dtype dtype)
{
    static const float zeros[4 + XNN_EXTRA_BYTES];
    struct cb_op op = {
        .size = sizeof op,
        .type = CB_CONV,
        .input = {.c = 2},
        .output = {.c = 2},
        .conv = {1, 1, 1, 1, 1, 1, .groups = 1},
        .min = -INFINITY,
        .max = INFINITY,
        .weights = zeros,
        .bias = zeros,
    };
    op_set_dtype(&op, dtype);
    return shrink_conv(&op);
}

bool xnnpack_probe_f16(const struct cb_target *target, struct cb_error *reason)
{
    if (!(target->features & (CB_AVX2 | CB_NEON_FP16)))
        return cb_fail(reason, "XNNPACK's f16 needs %s, which %s",
                       target->features & CB_NEON ? "NEON FP16 arithmetic" : "AVX2 and F16C",
                       target->features_capped ? "--isa leaves out" : "this CPU lacks");
    static bool has_kernels;
    if (!has_kernels) {
        struct cb_op op = make_pointwise_conv(CB_F16);
        struct probe probe;
        has_kernels = open_probe(&probe, &xnnpack_operator_api, &op, false);
        close_probe(&probe);
    }
    return has_kernels || cb_fail(reason, "this XNNPACK has no f16 kernels for this CPU: it was "
                                          "built without, or its cpuinfo finds no FP16");
}

/* Runs the f16 operator `op` with every input equal to `input_value`, and returns the output at
 * `output_index`, or NaN on failure. */
static float compute_output(const struct xnnpack_api *api, const struct cb_op *op,
                            float input_value, size_t output_index)
{
    float result = NAN;
    struct probe probe;
    if (open_probe(&probe, api, op, false)) {
        uint16_t *input = (uint16_t *)probe.buffers.inputs[0];
        for (size_t i = 0; i < count_elements(op->input); i++)
            input[i] = half_from_float(input_value);
        if (xnnpack_instance_run(probe.instance))
            result = half_to_float(((const uint16_t *)probe.buffers.output)[output_index]);
    }
    close_probe(&probe);
    return result;
}

/* 1 + 512 * 512 - 512 * 512 fits FP16, but its partial sums overflow FP16 in any order. */
static bool probe_f32_accumulation(const struct xnnpack_api *api, struct cb_op small)
{
    uint16_t *weights =
        tensor_allocate(op_count_weights(&small) * sizeof *weights + XNN_EXTRA_BYTES);
    if (!weights)
        return false;
    weights[0] = half_from_float(512);
    weights[1] = half_from_float(-512);
    uint16_t bias[4 + XNN_EXTRA_BYTES] = {half_from_float(1)};
    small.weights = weights;
    small.bias = bias;
    small.min = -INFINITY;
    small.max = INFINITY;
    size_t pixel = (size_t)small.conv.pad_top * small.output.w + small.conv.pad_left;
    float result = compute_output(api, &small, 512, pixel * small.output.c);
    free(weights);
    return result == 1;
}

static bool conv_accumulates_in_f32(const struct xnnpack_api *api, const struct cb_op *op)
{
    struct cb_op original = *op;
    if (op_get_depth(op) == 1)
        original.conv.kernel_w = 2;
    struct cb_op small = shrink_conv(&original);

    /* A probe counts as set-up time, and a network has few distinct ones. */
    static struct cache_entry {
        const struct xnnpack_api *api;
        struct cb_conv conv;
        int32_t input_channels, output_channels;
        bool result;
    } cache[32];
    static size_t miss_count;
    for (const struct cache_entry *entry = cache; entry < cache + COUNT_OF(cache); entry++)
        if (entry->api == api && memcmp(&entry->conv, &small.conv, sizeof small.conv) == 0 &&
            entry->input_channels == small.input.c && entry->output_channels == small.output.c)
            return entry->result;
    bool result = probe_f32_accumulation(api, small);
    cache[miss_count++ % COUNT_OF(cache)] =
        (struct cache_entry){api, small.conv, small.input.c, small.output.c, result};
    return result;
}

/* The mean of 49152 and 49152 fits FP16, but their sum does not. */
static bool pool_accumulates_in_f32(const struct xnnpack_api *api, const struct cb_op *op)
{
    struct cb_op small = *op;
    small.inputs[0] = CB_GRAPH_INPUT(0);
    small.input = (struct cb_shape){1, 1, 2, 2};
    small.output = (struct cb_shape){1, 1, 1, 2};
    return compute_output(api, &small, 49152, 0) == 49152;
}

static bool is_rounding_free(const struct cb_op *op)
{
    return op_get_category(op) == OP_MOVEMENT || op->type == CB_MAX_POOL || op->type == CB_CLAMP;
}

enum cb_accumulator xnnpack_probe_accumulator(const struct xnnpack_api *api,
                                              const struct cb_graph *graph)
{
    /* An operator without an entry is assumed to round to FP16 after each step. */
    static bool (*const accumulates_in_f32[CB_OP_TYPE_COUNT])(const struct xnnpack_api *,
                                                              const struct cb_op *) = {
        [CB_CONV] = conv_accumulates_in_f32,
        [CB_GLOBAL_AVERAGE_POOL] = pool_accumulates_in_f32,
    };
    if (graph->dtype != CB_F16)
        return graph->dtype == CB_F32 ? CB_ACCUMULATE_F32 : CB_ACCUMULATE_I32;
    for (size_t i = 0; i < graph->op_count; i++) {
        const struct cb_op *op = graph->ops[i];
        if (!is_rounding_free(op) &&
            (!accumulates_in_f32[op->type] || !accumulates_in_f32[op->type](api, op)))
            return CB_ACCUMULATE_F16;
    }
    return CB_ACCUMULATE_F32;
}

/* Returns the newest of "sme2" and "sme" that the CPU has, which XNNPACK prefers; else nullptr. */
static const char *get_cpu_matrix_isa(void)
{
#ifdef __aarch64__
    enum { HWCAP2_SME_BIT = 23, HWCAP2_SME2_BIT = 37 }; /* older headers lack the macros */
    unsigned long capabilities = getauxval(AT_HWCAP2);
    if (capabilities >> HWCAP2_SME_BIT & 1)
        return capabilities >> HWCAP2_SME2_BIT & 1 ? "sme2" : "sme";
#endif
    return nullptr;
}

/* XNNPACK has GEMMs with a packed left operand only for SME. A depthwise convolution gets the
 * packed type too, but keeps its NEON kernel, and is named "DWConv" in place of "IGEMM". */
static bool is_sme_operator_name(const char *name)
{
    bool is_packed = strstr(name, " PF16") || strstr(name, " PF32") || strstr(name, " PQS8");
    return (is_packed && strstr(name, "GEMM")) || strstr(name, "KAI DWConv");
}

static bool runtime_uses_sme(const struct cb_op *op)
{
    char names[1024];
    struct probe probe;
    size_t bytes = 0;
    if (open_probe(&probe, &xnnpack_runtime_api, op, true))
        bytes = xnnpack_runtime_get_operator_names(probe.instance->state, names, sizeof names);
    close_probe(&probe);
    for (size_t offset = 0; offset < bytes; offset += strlen(names + offset) + 1)
        if (is_sme_operator_name(names + offset))
            return true;
    return false;
}

/* The operator API reports no names, so this goes by the symbol of the microkernel. */
static bool operator_uses_sme(const struct cb_op *op)
{
    struct cb_choice choice = {};
    struct probe probe;
    kernel_watch_begin();
    open_probe(&probe, &xnnpack_operator_api, op, false);
    kernel_watch_end(&choice);
    close_probe(&probe);
    return strncmp(choice.isa, "sme", strlen("sme")) == 0;
}

const char *xnnpack_probe_matrix_isa(const struct xnnpack_api *api, const struct cb_graph *graph)
{
    const char *isa = get_cpu_matrix_isa();
    for (size_t i = 0; isa && i < graph->op_count; i++) {
        if (graph->ops[i]->type != CB_CONV)
            continue;
        struct cb_op small = shrink_conv(graph->ops[i]);
        if (api == &xnnpack_runtime_api ? runtime_uses_sme(&small) : operator_uses_sme(&small))
            return isa;
    }
    return nullptr;
}

bool xnnpack_probe_unused_sme(void)
{
    if (!get_cpu_matrix_isa())
        return false;
    /* In a child process, because initialising XNNPACK here would disable a later --isa. */
    enum { SME_UNUSED = 10 };
    pid_t child = fork();
    if (child == 0) {
        struct cb_op f16 = make_pointwise_conv(CB_F16), f32 = make_pointwise_conv(CB_F32);
        bool is_unused = xnnpack_initialise(&(struct cb_target){}, &(struct cb_error){}) &&
                         !runtime_uses_sme(&f16) && !runtime_uses_sme(&f32);
        _exit(is_unused ? SME_UNUSED : 0);
    }
    int status;
    return child > 0 && waitpid(child, &status, 0) == child && WIFEXITED(status) &&
           WEXITSTATUS(status) == SME_UNUSED;
}
