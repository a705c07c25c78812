#include "kernels/driver/selection.h"

#include <math.h>
#include <string.h>

#include "kernels/driver/algorithms/algorithm.h"

/* The estimate for a requested kernel that has none, as input to task partitioning. */
enum { DEFAULT_MACS_PER_CYCLE = 8 };

const struct kernel *get_kernel(const struct kernel_set *const *sets, size_t index,
                                const struct kernel_set **set)
{
    for (; *sets; sets++) {
        for (const struct kernel *const *kernel = (*sets)->kernels; *kernel; kernel++) {
            if (index-- > 0)
                continue;
            if (set)
                *set = *sets;
            return *kernel;
        }
    }
    return nullptr;
}

static bool decline_isa(const char *name, const struct isa *isa, const struct cb_target *target,
                        struct cb_error *reason)
{
    return cb_fail(reason, "%s needs %s%s, which %s", name, isa->name,
                   isa->features & CB_NEON_FP16 ? " (FP16 arithmetic)" : "",
                   target->features_capped ? "--isa rules out" : "this CPU lacks");
}

bool selector_init(struct selector *selector, const struct kernel_set *const *sets,
                   enum cb_dtype dtype, const struct cb_target *target, struct cb_error *reason)
{
    const struct kernel_set *last_unsupported = nullptr;
    for (const struct kernel_set *const *set = sets; *set; set++) {
        if (!set_has_dtype(*set, dtype) || !(*set)->operator_kernels)
            continue;
        if (has_features(target->features, (*set)->isa->features)) {
            *selector = (struct selector){sets, dtype, target};
            return true;
        }
        last_unsupported = *set;
    }
    if (last_unsupported)
        return decline_isa(get_dtype_prefix(dtype), last_unsupported->isa, target, reason);
    return cb_fail(reason, "it has no kernels for this architecture");
}

const struct kernel_set *select_operator_set(const struct selector *selector, enum cb_op_type type)
{
    for (const struct kernel_set *const *entry = selector->sets; *entry; entry++) {
        const struct kernel_set *set = *entry;
        if (set_has_dtype(set, selector->dtype) && set->operator_kernels &&
            set->operator_kernels[type].name &&
            has_features(selector->target->features, set->isa->features))
            return set;
    }
    return nullptr;
}

bool can_execute_kernel(const struct cb_target *target, const struct kernel_set *set,
                        const struct kernel *kernel)
{
    return has_features(target->features, set->isa->features | kernel->info.features);
}

static bool satisfies(size_t constraint, size_t value)
{
    return !constraint || constraint == value;
}

static bool supports_shape(const struct kernel *kernel, const struct problem *problem)
{
    const struct cb_conv *conv = &problem->op->conv;
    return problem->n >= kernel->min_channels && (!kernel->supports || kernel->supports(problem)) &&
           satisfies(kernel->input_channels, (size_t)problem->op->input.c) &&
           satisfies(kernel->kernel_size, (size_t)conv->kernel_h) &&
           satisfies(kernel->kernel_size, (size_t)conv->kernel_w) &&
           satisfies(kernel->stride, get_phase_stride(conv->stride_h, conv->dilation_h)) &&
           satisfies(kernel->stride, get_phase_stride(conv->stride_w, conv->dilation_w));
}

/* Returns the algorithm with the lowest estimate on `kernel`, which may be INFINITY. `kernel` is
 * nullptr in the result if no algorithm can run `op` on it. */
static struct selection select_algorithm(const struct selector *selector,
                                         const struct kernel_set *set, const struct kernel *kernel,
                                         const struct cb_op *op)
{
    struct selection best = {.cycles = INFINITY};
    for (const struct algorithm *const *entry = algorithms; *entry; entry++) {
        const struct algorithm *algorithm = *entry;
        if (algorithm->family != kernel->family || !algorithm->supports(op) ||
            (algorithm->is_transformed && selector->excludes_winograd))
            continue;
        size_t group_count = algorithm->is_channelwise ? 1 : (size_t)op->conv.groups;
        struct selection candidate = {
            .algorithm = algorithm,
            .set = set,
            .kernel = kernel,
            .problem = {.m = count_elements(op->output) / (size_t)op->output.c,
                        .n = (size_t)op->output.c / group_count,
                        .k = op_get_depth(op),
                        .tile = kernel->get_tile(),
                        .op = op,
                        .midr = selector->target->midr},
            .group_count = group_count,
        };
        if (!supports_shape(kernel, &candidate.problem) ||
            (algorithm->select_gemm && !algorithm->select_gemm(&candidate, selector)))
            continue;
        candidate.cycles = algorithm->estimate_cycles(&candidate);
        if (!best.kernel || candidate.cycles < best.cycles)
            best = candidate;
    }
    return best;
}

struct selection select_conv_kernel(const struct selector *selector, const struct cb_op *op)
{
    const struct cb_target *target = selector->target;
    struct selection best = {.cycles = INFINITY};
    const struct kernel_set *set;
    const struct kernel *kernel;
    for (size_t i = 0; (kernel = get_kernel(selector->sets, i, &set)); i++) {
        if (!set_has_dtype(set, selector->dtype) || !can_execute_kernel(target, set, kernel))
            continue;
        struct selection candidate = select_algorithm(selector, set, kernel, op);
        if (candidate.kernel && target->kernel && !strcmp(target->kernel, kernel->info.name)) {
            candidate.is_requested = true;
            if (isinf(candidate.cycles))
                candidate.cycles = (double)op_count_macs(op) / DEFAULT_MACS_PER_CYCLE;
            return candidate;
        }
        if (candidate.cycles < best.cycles)
            best = candidate;
    }
    return best;
}

bool decline_requested_kernel(const struct selector *selector, struct cb_error *reason)
{
    const char *name = selector->target->kernel;
    const struct kernel_set *set;
    const struct kernel *kernel;
    for (size_t i = 0; (kernel = get_kernel(selector->sets, i, &set)); i++) {
        if (strcmp(name, kernel->info.name) != 0)
            continue;
        if (!set_has_dtype(set, selector->dtype))
            return cb_fail(reason, "%s is for another data type", name);
        if (!can_execute_kernel(selector->target, set, kernel))
            return decline_isa(name, set->isa, selector->target, reason);
        return cb_fail(reason, "%s does not fit this shape", name);
    }
    return cb_fail(reason, "it has no kernel named '%s'", name);
}
