/* The magnitudes of seeded weights and biases, as root mean squares (RMS) of real values. */
#ifndef MODELS_DATA_INIT_SCALES_H
#define MODELS_DATA_INIT_SCALES_H

#include "models/networks/network.h"

#define INPUT_RMS 1.0

/* The second moments of a tensor's values. */
struct moments {
    double mean_square;
    double pooled_mean_square; /* of the channels' means: what remains after global pooling */
};

struct init_scales {
    double weights, bias;    /* `weights` is also that of a constant operand */
    double accumulator_mean; /* which is the mean of the bias */
    double accumulator_rms;  /* about accumulator_mean, before the clamp */
    bool is_gate;            /* the output scales another tensor */
    bool is_saturated;       /* a reader, such as a sigmoid, is flat for large values */
    struct moments output;
};

/* Fills one zero-initialised element of `scales` for each layer of a network that is whole or has
 * one layer. Fails, naming the operator, if it has no rule for one.
 *
 * A single layer reaches both bounds of its clamp and has a large bias, so that a kernel that omits
 * either fails verification. In a whole network, each layer's weights cancel the expected gain of
 * the layers before it, and the bias is small so that the last output depends on the input. */
bool init_scales_choose(const struct network *network, struct init_scales *scales,
                        struct cb_error *error);

#endif
