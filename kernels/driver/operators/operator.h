/* How the driver plans and runs each operator type. */
#ifndef KERNELS_DRIVER_OPERATORS_OPERATOR_H
#define KERNELS_DRIVER_OPERATORS_OPERATOR_H

#include "kernels/driver/plan.h"

/* Elements are partitioned at multiples of this, so that no two tasks write to one cache line. */
enum { ELEMENT_PARTITION_STEP = 32 };

/* The functions are listed in the order in which they are called. */
struct operator_functions {
    bool runs_stages; /* `run` calls run_stages, so element-wise operators can be fused into it */
    bool uses_pool;   /* `run` dispatches the thread pool itself */
    /* Sets the kernel, set, accumulator and cycles of `step`, or declines with a reason. */
    bool (*select_kernel)(struct step *step, const struct selector *selector,
                          struct cb_error *reason);
    /* Optional: fuses `step` with the producer of one of its inputs, if possible. */
    void (*fuse)(struct program *program, struct step *step, const struct selector *selector);
    /* Optional: sets requires_dense on the tensors whose pixel_stride `run` would ignore. */
    void (*require_dense_tensors)(struct program *program, const struct step *step);
    /* Optional: calls the functions of views.h. Returns true if that leaves nothing to run. */
    bool (*create_views)(struct program *program, const struct step *step);
    /* Optional: may move the last part of the work to a `second` step, which reads a new tensor.
     * Returns whether it does. */
    bool (*split)(struct program *program, struct step *step, struct step *second);
    /* Optional: sets step->state and reserves scratch. Returns false if out of memory. */
    bool (*prepare)(struct program *program, struct step *step, const struct selector *selector);
    /* Optional: returns a partition of the output, with no grains if `kind` is not supported. */
    struct partition (*get_partition)(const struct program *program, const struct step *step,
                                      enum partition_kind kind);
    /* Optional: the region of an input that the non-empty `region` of the output depends on.
     * Without this function, it is the whole input. */
    struct region (*get_input_region)(const struct step *step, int input, struct region region);
    /* Computes task->region of the output. Tasks run concurrently. */
    void (*run)(const struct program *program, const struct step *step, const struct task *task);
    /* Optional: frees what a non-null step->state owns. */
    void (*release)(struct step *step);
};

/* Initialises `step` and selects its kernel. Declines an operator type that has no table entry. */
bool step_init(struct step *step, const struct cb_op *op, const struct selector *selector,
               struct cb_error *reason);

/* The select_kernel of an operator without weights: looks it up in kernel_set.operator_kernels. */
bool select_operator_kernel(struct step *step, const struct selector *selector,
                            struct cb_error *reason);

/* For operator_functions.fuse of a sliding window. Returns the step that produces the input of
 * `step`, if it pads only the height and the width, with a constant, and can be fused. */
struct step *find_spatial_padding(const struct program *program, const struct step *step);
/* The window of `step`, with the padding of `pad` added. */
struct cb_conv get_padded_window(const struct step *step, const struct step *pad);
/* Removes `pad` and adds its padding to the operator of `step`, which it returns. */
struct cb_op *absorb_padding(struct program *program, struct step *step, struct step *pad);

/* The get_partition of an operator that computes any range of output rows. */
struct partition get_row_partition(const struct program *program, const struct step *step,
                                   enum partition_kind kind);

/* The task_overhead of a convolution that is partitioned by pixels. Every task reads all the
 * weights, of which a direct sum hides about half behind its arithmetic, and may scale a copy. */
double estimate_weight_cycles(const struct conv *conv);

/* The output rows of `task`. Indices run through the whole batch. */
static inline struct range get_output_rows(const struct step *step, const struct task *task)
{
    return get_outer_range(task->region.pixels, (size_t)step->op->output.w);
}

/* Accounts for work that `step` takes over. */
static inline void add_step_cost(struct step *step, double cycles, enum cb_accumulator accumulator)
{
    step->cycles += cycles;
    if (accumulator == CB_ACCUMULATE_F16)
        step->accumulator = accumulator;
}

/* Splits `count` units of a convolution's output evenly into blocks that stay in L2, and returns
 * the units per block. Each block reads all the weights again, so it is no smaller than they are.
 */
static inline size_t get_block_size(size_t count, size_t unit_bytes, size_t weight_bytes)
{
    enum { MIN_BLOCK_BYTES = 48 << 10 };
    size_t block_count = count * unit_bytes / MAX(weight_bytes, MIN_BLOCK_BYTES);
    return divide_up(count, MAX(block_count, 1));
}

static inline void reserve_scratch(struct program *program, size_t bytes)
{
    program->scratch_bytes = MAX(program->scratch_bytes, round_up(bytes, CACHE_LINE_BYTES));
}

static inline const char *get_step_input(const struct program *program, const struct step *step,
                                         int input)
{
    return program->tensors[step->inputs[input]].data;
}

static inline char *get_step_output(const struct program *program, const struct step *step)
{
    return program->tensors[step->output].data;
}

static inline size_t get_input_stride(const struct program *program, const struct step *step,
                                      int input)
{
    return program->tensors[step->inputs[input]].pixel_stride;
}

static inline size_t get_output_stride(const struct program *program, const struct step *step)
{
    return program->tensors[step->output].pixel_stride;
}

/* Of input 0. Pixel indices run through the whole batch. */
static inline const char *get_input_pixel(const struct program *program, const struct step *step,
                                          size_t pixel)
{
    return get_step_input(program, step, 0) +
           pixel * get_input_stride(program, step, 0) * program->element_bytes;
}

static inline char *get_output_pixel(const struct program *program, const struct step *step,
                                     size_t pixel)
{
    return get_step_output(program, step) +
           pixel * get_output_stride(program, step) * program->element_bytes;
}

#endif
