/* A network with its data: the graph and the inputs that a backend receives. */
#ifndef MODELS_DATA_WORKLOAD_H
#define MODELS_DATA_WORKLOAD_H

#include "models/networks/network.h"

/* NumPy files that replace seeded data, in the order of the network's inputs and outputs. Each may
 * be nullptr. `weights` and `bias` are for a single convolution. */
struct tensor_files {
    const char *inputs[CB_MAX_INPUTS], *weights, *bias, *expected[CB_MAX_OUTPUTS];
};

struct data_spec {
    enum cb_dtype dtype;
    enum cb_layout layout;
    uint64_t seed; /* a layer's data depend on this and on its name, not on its position */
    /* Values from {-1, 0, 1}, with just enough zeros that every partial sum, in any order, is exact
     * in FP16. For a network of one float convolution, transposed or not. */
    bool exact;
    struct tensor_files files;
    /* For a quantised type, if network_needs_ranges: one for each tensor of the network.
     * bench/verify/calibration.h measures them. */
    const struct value_range *ranges;
};

struct workload {
    const struct network *network; /* borrowed */
    struct data_spec data;         /* with copies of the paths and the ranges */
    struct cb_graph graph;
    size_t input_bytes[CB_MAX_INPUTS]; /* 0 for an input that the graph does not read */
    size_t output_bytes;               /* of output 0 */
    void *inputs[CB_MAX_INPUTS];       /* the first sample, or seeded values */
    void *expected;                    /* of a single convolution, from its file; or nullptr */
    bool has_real_weights;             /* from a file, so their signs need not be random */
    /* Seeded float inputs are 2^exponent times larger than usual, as the weights expect. */
    int input_exponents[CB_MAX_INPUTS];
    struct data_arena *memory; /* owns all of the above */
};

static inline bool workload_has_real_data(const struct workload *workload)
{
    return workload->has_real_weights || workload->data.files.inputs[0];
}

/* `network` is whole or has one layer. */
bool workload_create(const struct network *network, const struct data_spec *data,
                     struct workload *workload, struct cb_error *error);
void workload_free(struct workload *workload);

/* For a model with input files: writes sample `sample` to `inputs`, in the graph's type and layout.
 */
bool workload_load_sample(const struct workload *workload, size_t sample, void *const *inputs,
                          struct cb_error *error);

#endif
