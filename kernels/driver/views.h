/* Views: tensors that are stored inside other tensors, so that an operator need not copy them. */
#ifndef KERNELS_DRIVER_VIEWS_H
#define KERNELS_DRIVER_VIEWS_H

#include "kernels/driver/plan.h"

/* For operator_functions.create_views. Stores `tensor` in `parent` from index `first` of `axis`.
 * Both have the same sizes on the other axes. Returns false if the layouts do not allow it. */
bool create_axis_view(struct program *program, size_t tensor, size_t parent, enum cb_axis axis,
                      size_t first);
/* An operator_functions.create_views for an output that has the same bytes as the input. */
bool create_alias(struct program *program, const struct step *step);

/* Makes the parent of every view a tensor that is not a view, and sets every pixel_stride. */
void resolve_views(struct program *program);

#endif
