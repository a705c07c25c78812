/* Element-wise operators as stages of a step. A step applies its stages in order to each block of
 * its output, while that block is in cache. */
#ifndef KERNELS_DRIVER_STAGE_H
#define KERNELS_DRIVER_STAGE_H

#include <math.h>

#include "kernels/driver/range.h"
#include "kernels/operator_kernel.h"
#include "kernels/quantisation.h"

struct program;
struct step;

enum { MAX_STAGES = 4 };

/* A tensor, a constant, or if it is neither, the step's output so far. */
struct stage_operand {
    size_t tensor;
    const char *constant;
    struct cb_shape shape;
};

struct stage {
    const struct cb_op *op;
    const struct operator_kernel *kernel;
    struct stage_operand operands[2]; /* in the order of the formula */
    const char *addend;               /* a constant like operands[1], which a product adds */
    float min, max;
    /* Per-channel constants are repeated for this many pixels, which then form one long row. */
    size_t constant_pixels;
    char *repeated_constants; /* owned */
    union {
        uint8_t table[TABLE_SIZE];
        struct fixed_point_binary binary;
    } quantised; /* elementwise_call.constants */
};

/* Part of a step's output. Pixel indices run through the whole batch. */
struct output_block {
    struct range pixels, channels;
    char *data; /* at pixels.first and channel 0 */
};

static inline bool is_clamped(const struct stage *stage)
{
    return stage->min > -INFINITY || stage->max < INFINITY;
}

/* Returns false if out of memory. */
bool prepare_stage(struct stage *stage, size_t element_bytes);
void run_stages(const struct program *program, const struct step *step, struct output_block block);

#endif
