/* A convolution in float64. It takes most of the oracle's time, so it is blocked and vectorised. */
#ifndef BENCH_VERIFY_OPERATORS_CONV_ORACLE_H
#define BENCH_VERIFY_OPERATORS_CONV_ORACLE_H

#include "bench/verify/operator_table.h"

/* False if memory runs out. */
bool compute_conv(const struct oracle_task *task, struct cb_error *error);

#endif
