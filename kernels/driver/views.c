#include "kernels/driver/views.h"

/* A view is either a contiguous range of a dense parent, or a range of the parent's channels. */
static bool create_view(struct program *program, size_t tensor, size_t parent, size_t offset,
                        bool is_channel_view)
{
    struct tensor *view = &program->tensors[tensor], *storage = &program->tensors[parent];
    if (view->parent || view->is_external ||
        (is_channel_view ? view->requires_dense : storage->is_channel_view))
        return false;
    view->parent = parent;
    view->offset = offset;
    view->is_channel_view = is_channel_view;
    storage->requires_dense |= !is_channel_view;
    return true;
}

bool create_axis_view(struct program *program, size_t tensor, size_t parent, enum cb_axis axis,
                      size_t first)
{
    size_t outer_count = 1, offset = first;
    for (enum cb_axis other = 0; other < CB_AXIS_COUNT; other++) {
        size_t size = (size_t)shape_get_size(program->tensors[parent].shape, other);
        outer_count *= other < axis ? size : 1;
        offset *= other > axis ? size : 1;
    }
    return (outer_count == 1 || axis == CB_AXIS_C) &&
           create_view(program, tensor, parent, offset, outer_count > 1);
}

/* The input is preferably the view, so that a later concatenation can still contain the output. */
bool create_alias(struct program *program, const struct step *step)
{
    return create_view(program, step->inputs[0], step->output, 0, false) ||
           create_view(program, step->output, step->inputs[0], 0, false);
}

/* The parent must already be resolved. */
static void resolve_view(struct program *program, struct tensor *view)
{
    const struct tensor *parent = &program->tensors[view->parent];
    if (view->is_channel_view)
        view->pixel_stride = parent->pixel_stride;
    if (parent->parent) {
        view->offset += parent->offset;
        view->parent = parent->parent;
    }
}

/* An operator makes either its inputs views of its output, or its output a view of an input. So a
 * later parent never has an earlier parent itself, and two passes resolve every chain. */
void resolve_views(struct program *program)
{
    struct tensor *tensors = program->tensors;
    for (size_t i = program->tensor_count; i-- > 0;) {
        tensors[i].pixel_stride = (size_t)tensors[i].shape.c;
        if (tensors[i].parent > i)
            resolve_view(program, &tensors[i]);
    }
    for (size_t i = 0; i < program->tensor_count; i++)
        if (tensors[i].parent && tensors[i].parent < i)
            resolve_view(program, &tensors[i]);
}
