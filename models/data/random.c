#include "models/data/random.h"

#include "half.h"
#include "tensor.h"

#include <math.h>
#include <string.h>

/* SplitMix64. */
static uint64_t mix(uint64_t key, uint64_t index)
{
    uint64_t bits = key + (index + 1) * 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

uint64_t random_key(uint64_t key, const char *name)
{
    for (; *name; name++)
        key = mix(key, (unsigned char)*name);
    return mix(key, 0);
}

double random_fraction(uint64_t key, size_t index)
{
    return (double)(mix(key, index) >> 11) * 0x1p-53;
}

/* The width that SSE2 and NEON share, so no CPU needs a choice at run time. */
typedef uint64_t words __attribute__((vector_size(16)));
typedef uint16_t shorts __attribute__((vector_size(16)));

/* Chris Doty-Humphrey's SFC64 in each lane. It needs no 64-bit multiply, which those two lack. */
struct stream {
    words a, b, c, counter;
};

static struct stream stream_open(uint64_t key)
{
    return (struct stream){
        {mix(key, 0), mix(key, 1)}, {mix(key, 2), mix(key, 3)}, {mix(key, 4), mix(key, 5)}, {1, 1}};
}

static inline words stream_next(struct stream *stream)
{
    words result = stream->a + stream->b + stream->counter;
    stream->counter += 1;
    stream->a = stream->b ^ stream->b >> 11;
    stream->b = stream->c + (stream->c << 3);
    stream->c = (stream->c << 24 | stream->c >> 40) + result;
    return result;
}

/* Turns random bits into values, given two constants. */
typedef words shaper(words bits, uint64_t factor, uint64_t base);

static inline void fill(uint64_t key, shaper *shape, uint64_t factor, uint64_t base, char *values,
                        size_t bytes)
{
    struct stream stream = stream_open(key);
    size_t done = 0;
    for (; done + sizeof(words) <= bytes; done += sizeof(words)) {
        words block = shape(stream_next(&stream), factor, base);
        memcpy(values + done, &block, sizeof block);
    }
    words last = shape(stream_next(&stream), factor, base);
    memcpy(values + done, &last, bytes - done);
}

static inline words mask_and_add(words bits, uint64_t mask, uint64_t base)
{
    return (bits & mask) + base;
}

/* Floats are ordered as their bits are, so adding n random bits to those of `least` gives a value
 * a little above it, with no conversion. `spread` masks those bits in an FP16. */
static void fill_floats(uint64_t key, enum cb_dtype dtype, float least, uint16_t spread,
                        void *values, size_t count)
{
    uint64_t mask, base;
    if (dtype == CB_F16) {
        const uint64_t each = 0x0001000100010001;
        mask = (0x8000u | spread) * each;
        base = half_from_float(least) * each;
    } else {
        const uint64_t each = 0x0000000100000001;
        uint32_t bits;
        memcpy(&bits, &least, sizeof bits);
        mask = (0x80000000u | (spread ? (uint32_t)spread << 13 | 0x1fff : 0)) * each;
        base = bits * each;
    }
    fill(key, mask_and_add, mask, base, values, count * dtype_bytes(dtype));
}

void random_floats(uint64_t key, enum cb_dtype dtype, double rms, void *values, size_t count)
{
    /* The ten bits of the fraction, and two of the exponent. */
    const uint16_t four_binades = 0x0fff;
    const double rms_over_least = 6.9;
    float least = (float)fmin(fmax(rms / rms_over_least, 0x1p-14), 0x1p11);
    fill_floats(key, dtype, least, four_binades, values, count);
}

void random_signs(uint64_t key, enum cb_dtype dtype, float magnitude, void *values, size_t count)
{
    fill_floats(key, dtype, magnitude, 0, values, count);
}

static inline words scale_bytes(words bits, uint64_t span, uint64_t least)
{
    shorts low = (((shorts)bits & 0xff) * (uint16_t)span >> 8) + (uint16_t)least;
    shorts high = (((shorts)bits >> 8) * (uint16_t)span >> 8) + (uint16_t)least;
    return (words)((low & 0xff) | high << 8);
}

void random_bytes(uint64_t key, int32_t least, int32_t most, void *values, size_t count)
{
    fill(key, scale_bytes, (uint64_t)(most - least) + 1, (uint8_t)least, values, count);
}
