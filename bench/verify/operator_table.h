/* Everything that verification knows about an operator type. To add one, define its
 * operator_rules in operators/ and list them in operator_table.c. */
#ifndef BENCH_VERIFY_OPERATOR_TABLE_H
#define BENCH_VERIFY_OPERATOR_TABLE_H

#include "bench/verify/backend_instance.h"

/* One operator in float64, on NHWC tensors. Quantised operands have their zero point removed. */
struct oracle_task {
    const struct cb_op *op;
    enum cb_dtype dtype; /* of the graph */
    const double *inputs[CB_MAX_INPUTS];
    bool has_user_weights; /* so the signs of the products need not be random */
    double *values;        /* before the clamp; for a quantised type, the integer sums */
    float *magnitudes;     /* of each value's terms, usually their L2 norm; may be nullptr */
};

struct rounding_model {
    double count;              /* how often one output can be rounded in the accumulator */
    double divisor;            /* of the sum, after it is accumulated; 0 if there is none */
    bool has_inexact_constant; /* whose rounding errs the same way in every element */
    double f32_units;          /* a further error, in FP32 roundings whatever the accumulator */
};

struct probe_context;

struct operator_rules {
    /* False if memory runs out. */
    bool (*compute)(const struct oracle_task *task, struct cb_error *error);
    struct rounding_model (*get_rounding_model)(const struct cb_op *op);
    /* For float types: probes that expose one lost term. nullptr if the error bound does. */
    enum outcome (*check_exact)(const struct probe_context *context, struct cb_error *error);
};

/* nullptr if the type has no entry. */
const struct operator_rules *get_operator_rules(const struct cb_op *op);

/* False, naming the operator, unless each one in `graph` has an entry. */
bool check_operator_rules(const struct cb_graph *graph, struct cb_error *error);

#endif
