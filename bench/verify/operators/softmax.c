#include <math.h>

#include "bench/verify/operator_table.h"
#include "bench/verify/operators/wide_range.h"

static bool compute_softmax(const struct oracle_task *task, struct cb_error *)
{
    size_t channels = (size_t)task->op->output.c, count = count_elements(task->op->output);
    for (size_t start = 0; start < count; start += channels) {
        const double *input = task->inputs[0] + start;
        double max = input[0], sum = 0;
        for (size_t c = 1; c < channels; c++)
            max = fmax(max, input[c]);
        for (size_t c = channels; c-- > 0;)
            sum += exp(input[c] - max);
        double log_sum = log(sum);
        for (size_t c = 0; c < channels; c++) {
            double value = task->values[start + c] = exp(input[c] - max - log_sum);
            /* exp turns the absolute error of its argument into a relative one. That is one
             * rounding, whatever the number of channels. */
            if (task->magnitudes)
                task->magnitudes[start + c] =
                    (float)(value * (max - input[c]) / sqrt((double)channels));
        }
    }
    return true;
}

/* The sum, the approximation of exp, and the division. */
static struct rounding_model get_softmax_rounding(const struct cb_op *op)
{
    double count = op->output.c + 6;
    return (struct rounding_model){count, .divisor = count};
}

const struct operator_rules softmax_rules = {compute_softmax, get_softmax_rounding,
                                             check_wide_range};
