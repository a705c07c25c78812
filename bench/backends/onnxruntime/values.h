/* A graph's tensors in the ONNX model: their axis order and their quantisation.
 *
 * A tensor keeps the order that its producer gave it until a consumer needs another one. So a
 * network is transposed to NCHW once, before its first convolution, and back at its outputs. */
#ifndef BENCH_BACKENDS_ONNXRUNTIME_VALUES_H
#define BENCH_BACKENDS_ONNXRUNTIME_VALUES_H

#include "bench/backends/onnxruntime/onnx_model.h"

/* From the outermost axis in memory to the innermost. */
struct axis_order {
    enum cb_axis axes[CB_AXIS_COUNT];
};

static const struct axis_order nhwc_order = {{CB_AXIS_N, CB_AXIS_H, CB_AXIS_W, CB_AXIS_C}};
static const struct axis_order nchw_order = {{CB_AXIS_N, CB_AXIS_C, CB_AXIS_H, CB_AXIS_W}};

struct value {
    int id;
    struct cb_shape shape;
    struct axis_order order;
    struct onnx_ints onnx_shape; /* any shape with the same number of elements */
};

struct exporter {
    const struct cb_graph *graph;
    struct onnx_model model;
    enum onnx_type type; /* of the activations in the model */
    /* The graph's int8 activations are uint8 in the model, with 128 added to each zero point. */
    bool flips_sign;
    struct value inputs[CB_MAX_INPUTS];
    struct value *outputs; /* of each operator */
};

/* Whether ONNX Runtime runs convolutions on NHWC: integer ones, and FP16 ones on Arm. */
bool has_nhwc_convolution(enum cb_dtype dtype);

/* The index of `axis` in `order`. */
int order_find_axis(struct axis_order order, enum cb_axis axis);
bool orders_are_equal(struct axis_order a, struct axis_order b);
/* Permutes `values`, which are indexed by enum cb_axis. */
struct onnx_ints order_permute(struct axis_order order, const int32_t values[CB_AXIS_COUNT]);
struct onnx_ints order_permute_shape(struct axis_order order, struct cb_shape shape);

struct value make_value(int id, struct cb_shape shape, struct axis_order order);
/* Adds a Reshape if `onnx_shape` is not the value's. */
struct value reshape_value(struct exporter *exporter, struct value value,
                           struct onnx_ints onnx_shape);
/* Adds a Transpose if the elements have to move. The result may have any `onnx_shape`. */
struct value reorder_value(struct exporter *exporter, struct value value, struct axis_order order);

/* A copy of the NHWC array `data` in `order`, with each byte XORed with `mask`. The caller frees
 * it. If out of memory, fails the model and returns nullptr. */
void *copy_in_order(struct exporter *exporter, const void *data, size_t element_bytes,
                    struct cb_shape shape, struct axis_order order, uint8_t mask);

/* The type of real values: FP32 in a quantised graph. */
enum onnx_type get_real_type(const struct exporter *exporter);
int add_real_scalar(struct exporter *exporter, float value);

/* Input `index` of `op` as its producer left it. */
struct value get_stored_input(const struct exporter *exporter, const struct cb_op *op, int index);
/* The real values of `value`, which holds operand `index` of `op`. */
struct value dequantise_operand(struct exporter *exporter, const struct cb_op *op, int index,
                                struct value value);
/* The real values of operand `index`, constant or not, with four axes in `order`. */
int add_operand(struct exporter *exporter, const struct cb_op *op, int index,
                struct axis_order order);
/* Applies the clamp and the output quantisation of `op` to the real values `id`. */
int add_epilogue(struct exporter *exporter, const struct cb_op *op, int id);

#endif
