/* Tensors of small integers that are adjacent to an inaccessible guard page. */
#ifndef TESTS_KERNELS_GUARDED_TENSOR_H
#define TESTS_KERNELS_GUARDED_TENSOR_H

#include "include/tensor.h"

struct guarded_tensor {
    void *data;
    size_t count;
    enum cb_dtype dtype;
    char *mapping;
    size_t mapping_bytes;
};

/* The initial value of an output, which must remain wherever a kernel may not write. */
#define SENTINEL 999.0

/* Selects whether new tensors start at the guard page or end at it. */
void set_guard_before(bool before);

/* Filled with `value`. */
struct guarded_tensor create_constant_tensor(enum cb_dtype dtype, size_t count, double value);
/* Filled with seeded integers in [-limit, limit]. None is zero, which would hide a missing tap. */
struct guarded_tensor create_random_tensor(enum cb_dtype dtype, size_t count, int limit);
/* Rounded up to whole cache lines, with every byte set to `fill`. */
struct guarded_tensor create_aligned_buffer(size_t bytes, int fill);
void free_tensor(struct guarded_tensor *tensor);

double get_element(const struct guarded_tensor *tensor, size_t index);
void set_element(const struct guarded_tensor *tensor, size_t index, float value);

/* Returns a seeded random index in [0, count). */
size_t draw_index(size_t count);

#endif
