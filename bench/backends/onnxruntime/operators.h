/* The ONNX nodes of each operator type. */
#ifndef BENCH_BACKENDS_ONNXRUNTIME_OPERATORS_H
#define BENCH_BACKENDS_ONNXRUNTIME_OPERATORS_H

#include "bench/backends/onnxruntime/values.h"

bool operator_is_supported(enum cb_op_type type);

/* Each of these returns the real values of the operator's output, before its clamp. */
struct value export_operator(struct exporter *exporter, const struct cb_op *op);
struct value export_conv(struct exporter *exporter, const struct cb_op *op);
struct value export_transposed_conv(struct exporter *exporter, const struct cb_op *op);
struct value export_window_pool(struct exporter *exporter, const struct cb_op *op);

#endif
