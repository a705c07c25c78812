/* A probe for operators that call exp, which overflows on inputs that seeded data never reach. */
#ifndef BENCH_VERIFY_OPERATORS_WIDE_RANGE_H
#define BENCH_VERIFY_OPERATORS_WIDE_RANGE_H

#include "bench/verify/probe.h"

/* Fits operator_rules.check_exact. */
enum outcome check_wide_range(const struct probe_context *context, struct cb_error *error);

#endif
