/* Seeded values, the same on every machine, at about the speed of writing memory. */
#ifndef MODELS_DATA_RANDOM_H
#define MODELS_DATA_RANDOM_H

#include "convbench.h"

/* The key of the stream called `name` under `key`. */
uint64_t random_key(uint64_t key, const char *name);

/* One value in [0, 1): number `index` of the stream. */
double random_fraction(uint64_t key, size_t index);

/* FP16 or FP32 values of either sign, whose root mean square is near `rms`. Magnitudes span a
 * factor of 16, and are moved if need be so that all are normal in FP16. */
void random_floats(uint64_t key, enum cb_dtype dtype, double rms, void *values, size_t count);

/* FP16 or FP32 values, each -magnitude or magnitude. */
void random_signs(uint64_t key, enum cb_dtype dtype, float magnitude, void *values, size_t count);

/* Signed or unsigned bytes from `least` to `most`. */
void random_bytes(uint64_t key, int32_t least, int32_t most, void *values, size_t count);

#endif
