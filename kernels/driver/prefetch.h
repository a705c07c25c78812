/* Overlaps the weight reads of bandwidth-bound convolutions with the arithmetic of earlier ones. */
#ifndef KERNELS_DRIVER_PREFETCH_H
#define KERNELS_DRIVER_PREFETCH_H

#include "kernels/driver/plan.h"

/* Sets conv.later_weights in the steps of `program`. Requires packed weights. */
void plan_weight_prefetch(struct program *program);

#endif
