/* What the rules of a transposed convolution share with those of a convolution. */
#ifndef BENCH_VERIFY_OPERATORS_CONV_H
#define BENCH_VERIFY_OPERATORS_CONV_H

#include "bench/verify/probe.h"

/* Fits operator_rules.check_exact. */
enum outcome check_conv_exact(const struct probe_context *context, struct cb_error *error);

#endif
