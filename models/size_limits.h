/* The largest input that is accepted. docs/models.md lists these. */
#ifndef MODELS_SIZE_LIMITS_H
#define MODELS_SIZE_LIMITS_H

#include <stdint.h>

enum {
    LIMIT_DIMENSION = 1 << 20, /* batch, height, width, channels or groups */
    LIMIT_WINDOW = 1 << 12,    /* kernel, stride or dilation */
    LIMIT_PADDING = 1 << 16,   /* on one side */
    LIMIT_DEPTH = 1 << 20,     /* products in one output's sum */
    LIMIT_ELEMENTS = 1 << 28,  /* of one tensor */
    LIMIT_PADDED_ELEMENTS = 1 << 29,
    LIMIT_CLAMP = 65504, /* of min upwards and of max downwards: the largest FP16 value */
    LIMIT_LAYERS = 1 << 16,
    LIMIT_NAME_BYTES = 1 << 10,
    LIMIT_FILE_BYTES = 32 << 20,
};

#define LIMIT_MACS           (INT64_C(1) << 38) /* of one layer */
#define LIMIT_WHOLE_ELEMENTS (INT64_C(1) << 31) /* the weights and outputs of a whole network */

#endif
