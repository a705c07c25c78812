/* The sliding window of a convolution or a pool: the kernel, stride, dilation and padding of
 * op.conv. */
#ifndef MODELS_OPERATORS_WINDOW_H
#define MODELS_OPERATORS_WINDOW_H

#include "models/operators/layer.h"

#define WINDOW_KEYS "k", "s", "pad"

/* A 1x1 kernel, a stride and a dilation of 1, one group, and `same` padding. */
void window_set_defaults(struct layer *layer);

/* These two handle WINDOW_KEYS. */
bool window_read_json(const json_t *json, struct layer *layer, struct cb_error *error);
bool window_write_json(const struct layer *layer, json_t *json);

/* Sets `same` padding, and n, h and w of the output. */
bool window_infer_shapes(struct layer *layer, struct cb_error *error);

/* As in "-5x5". */
void window_append_class(const struct cb_op *op, char *text, size_t size);
/* As in " k5 s2". Omits values of 1. */
void window_append_shape(const struct cb_op *op, char *text, size_t size);

/* Over all output pixels of one image, the kernel elements that are not on padding. */
uint64_t window_count_input_pixels(const struct cb_op *op);

#endif
