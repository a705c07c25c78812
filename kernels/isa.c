/* The tables of instruction sets and kernel sets. */
#include "kernels/isa.h"

#include "kernels/kernel.h"

#if defined(__x86_64__)
extern const struct isa isa_avx2, isa_avx512;
extern const struct kernel_set set_avx512_f16, set_avx512_f32, set_avx2_f16, set_avx2_f32,
    set_avx2_int8;

static const struct isa *const isas[] = {&isa_avx2, &isa_avx512, nullptr};
const struct kernel_set *const kernel_sets[] = {
    &set_avx512_f16, &set_avx512_f32, &set_avx2_f16, &set_avx2_f32, &set_avx2_int8, nullptr,
};
#elif defined(__aarch64__)
extern const struct isa isa_neon, isa_neondot, isa_neoni8mm, isa_neonfp16, isa_neonfhm, isa_sme;
extern const struct kernel_set set_sme_f16, set_neonfhm_f16, set_neonfp16_f16, set_neon_f32,
    set_neoni8mm_int8, set_neondot_int8, set_neon_int8;

static const struct isa *const isas[] = {&isa_neon,    &isa_neondot, &isa_neoni8mm, &isa_neonfp16,
                                         &isa_neonfhm, &isa_sme,     nullptr};
const struct kernel_set *const kernel_sets[] = {
    &set_sme_f16,       &set_neonfhm_f16,  &set_neonfp16_f16, &set_neon_f32,
    &set_neoni8mm_int8, &set_neondot_int8, &set_neon_int8,    nullptr,
};
#else
static const struct isa *const isas[] = {nullptr};
const struct kernel_set *const kernel_sets[] = {nullptr};
#endif

const struct isa *isa_get_by_index(size_t index)
{
    return index < COUNT_OF(isas) ? isas[index] : nullptr;
}

uint64_t isa_multiply_add_loop(uint32_t features, enum cb_dtype dtype,
                               enum cb_accumulator accumulator, uint64_t iterations)
{
    uint64_t count = 0;
    for (size_t i = COUNT_OF(isas) - 1; i-- > 0 && !count;)
        if (isas[i]->run_multiply_add_loop && has_features(features, isas[i]->features))
            count = isas[i]->run_multiply_add_loop(dtype, accumulator, iterations);
    return count;
}

void isa_read_loop(uint32_t features, const void *data, size_t bytes)
{
    for (size_t i = COUNT_OF(isas) - 1; i-- > 0;) {
        if (isas[i]->run_read_loop && has_features(features, isas[i]->features)) {
            isas[i]->run_read_loop(data, bytes);
            return;
        }
    }
    const volatile uint64_t *words = data;
    for (size_t i = 0; i < bytes / sizeof *words; i++)
        (void)words[i];
}
