/* The memory that part of a group of steps reads and writes. */
#ifndef KERNELS_DRIVER_FOOTPRINT_H
#define KERNELS_DRIVER_FOOTPRINT_H

#include "kernels/driver/plan.h"

/* A rectangle of elements of the tensor `storage`, viewed as rows of `stride` elements. */
struct access {
    size_t storage, stride;
    struct range rows, columns;
};

enum { MAX_READS = CB_MAX_INPUTS + MAX_GROUP_SIZE * (2 + 2 * MAX_STAGES) };

struct footprint {
    double cycles; /* the estimate, with the rows that a fused group computes for its halo */
    struct access write;
    size_t read_count;
    struct access reads[MAX_READS]; /* without weights and line buffers */
};

struct access get_access(const struct program *program, size_t tensor, struct region region);

/* Sets `footprint` to that of `units`, which may be empty, if the `group_size` steps from `steps`
 * are a group with `partition`. */
void get_footprint(const struct program *program, const struct step *steps, size_t group_size,
                   const struct partition *partition, struct range units,
                   struct footprint *footprint);

/* Exact if the strides are equal, and otherwise an upper bound. */
size_t count_common_elements(const struct access *a, const struct access *b);
/* The elements of `access` that `footprint` reads. */
size_t count_read_elements(const struct footprint *footprint, const struct access *access);

#endif
