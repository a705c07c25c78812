/* Strided copies, to which the operators that only move elements reduce. */
#ifndef KERNELS_DRIVER_COPY_H
#define KERNELS_DRIVER_COPY_H

#include "kernels/driver/plan.h"

enum { MAX_COPY_RANK = 5 };

/* Copies one element for each index of the axes, which may be in any order. Strides are in
 * elements. The axes end at MAX_COPY_RANK or at the first one of size 0. */
struct copy {
    const char *src;
    char *dst;
    struct copy_axis axes[MAX_COPY_RANK];
};

/* Returns the copy of `shape` from the start of input `input` to the start of the output. The index
 * of each axis is its enum cb_axis. */
struct copy init_copy(const struct program *program, const struct step *step, int input,
                      struct cb_shape shape);

/* Performs `copy` with the step's kernel. */
void run_copy(const struct program *program, const struct step *step, struct copy copy);

/* The get_partition of an operator that consists of calls of run_copy_task. It is irregular unless
 * the operator only moves channels within each pixel. */
struct partition get_copy_partition(const struct program *program, const struct step *step,
                                    enum partition_kind kind);
/* The get_input_region of such an operator. */
struct region get_copy_input_region(const struct step *step, int input, struct region region);
/* Performs the part of `copy` that belongs to `task`. Does nothing if the source is a view of the
 * destination. */
void run_copy_task(const struct program *program, const struct step *step, struct copy copy,
                   const struct task *task);

#endif
