/* Usage: xnnpack_bare_loop f16|f32 CPU
 * Times each convolution of MobileNetV3-Large in a plain loop around xnn_run_operator, and prints
 * "LAYER NANOSECONDS". It shares the shapes and data with convbench, but neither its backend nor
 * its way of measuring. */
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <xnnpack.h>

#include "bench/clock.h"
#include "models/data/workload.h"
#include "tensor.h"

#if !XNNPACK_RESHAPES
#define CACHES
#elif XNNPACK_CODE_CACHE
#define CACHES nullptr, nullptr,
#else
#define CACHES nullptr,
#endif
#if XNNPACK_ALIGNMENT
#define WORKSPACE &(size_t){0}, &(size_t){0}
#else
#define WORKSPACE &(size_t){0}
#endif

#define CALL(verb, ...)                                                                            \
    ((dtype == CB_F16 ? xnn_##verb##_convolution2d_nhwc_f16(__VA_ARGS__)                           \
                      : xnn_##verb##_convolution2d_nhwc_f32(__VA_ARGS__)) == xnn_status_success)

static xnn_operator_t make(const struct cb_op *op, enum cb_dtype dtype, void *input, void *output)
{
    struct cb_conv c = op->conv;
    struct cb_shape in = op->input;
    xnn_operator_t made;
    bool ok = CALL(create, c.pad_top, c.pad_right, c.pad_bottom, c.pad_left, c.kernel_h, c.kernel_w,
                   c.stride_h, c.stride_w, 1, 1, c.groups, in.c / c.groups, op->output.c / c.groups,
                   in.c, op->output.c, op->weights, op->bias, op->min, op->max, 0, CACHES(&made));
#if XNNPACK_RESHAPES
    ok = ok && CALL(reshape, made, in.n, in.h, in.w, WORKSPACE, nullptr, nullptr, nullptr) &&
         CALL(setup, made, nullptr, input, output);
#else
    ok = ok && CALL(setup, made, in.n, in.h, in.w, input, output, nullptr);
#endif
    return ok ? made : nullptr;
}

static int rising(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double mean_ns(xnn_operator_t op, size_t runs)
{
    double start = clock_ns();
    for (size_t i = 0; i < runs; i++)
        xnn_run_operator(op, nullptr);
    return (clock_ns() - start) / (double)runs;
}

/* The median over batches of about a third of a millisecond. */
static double time_ns(xnn_operator_t op)
{
    double batches[7];
    size_t runs = 1 + (size_t)(3e5 / mean_ns(op, 4));
    for (size_t i = 0; i < COUNT_OF(batches); i++)
        batches[i] = mean_ns(op, runs);
    qsort(batches, COUNT_OF(batches), sizeof *batches, rising);
    return batches[COUNT_OF(batches) / 2];
}

static bool time_layer(const struct network *layer, enum cb_dtype dtype, struct cb_error *error)
{
    struct workload data;
    if (!workload_create(layer, &(struct data_spec){dtype}, &data, error))
        return false;
    void *input = aligned_alloc(64, round_up(data.input_bytes[0] + XNN_EXTRA_BYTES, 64));
    void *output = aligned_alloc(64, round_up(data.output_bytes, 64));
    xnn_operator_t op = input && output ? make(data.graph.ops[0], dtype, input, output) : nullptr;
    if (op) {
        memcpy(input, data.inputs[0], data.input_bytes[0]);
        printf("%s %.1f\n", layer->layers[0].name, time_ns(op));
        xnn_delete_operator(op);
    }
    free(input);
    free(output);
    workload_free(&data);
    return op || cb_fail(error, "XNNPACK refused %s", layer->layers[0].name);
}

int main(int argc, char **argv)
{
    struct cb_error error = {"usage: xnnpack_bare_loop f16|f32 CPU"};
    struct network model = {};
    cpu_set_t cpu;
    CPU_ZERO(&cpu);
    if (argc == 3)
        CPU_SET(strtol(argv[2], nullptr, 10), &cpu);
    bool ok = sched_setaffinity(0, sizeof cpu, &cpu) == 0 &&
              xnn_initialize(nullptr) == xnn_status_success &&
              network_load("mobilenet-v3-large", (struct network_resize){}, &model, &error);
    for (size_t i = 0; ok && i < model.count; i++) {
        struct network layer = {};
        if (model.layers[i].op.type == CB_CONV)
            ok = network_slice(&model, i, &layer, &error) &&
                 time_layer(&layer, strcmp(argv[1], "f16") == 0 ? CB_F16 : CB_F32, &error);
        network_free(&layer);
    }
    network_free(&model);
    if (!ok)
        fprintf(stderr, "%s\n", error.text);
    return !ok;
}
