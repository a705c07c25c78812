/* The peak-rate loop of the int8 multiply-adds of one instruction set, and the descriptor of a set
 * that has only int8 kernels. */
#include VECTOR_HEADER

#ifdef __x86_64__
#include <cpuid.h>

/* Peers use VNNI where it exists, and this loop cannot measure it. */
static bool has_faster_instructions(void)
{
    unsigned eax, ebx, ecx, edx;
    return (__get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) && (ebx & bit_AVX512BW)) ||
           (__get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx) && (eax & bit_AVXVNNI));
}
#endif

/* The instruction of an exact sum with the most products, without the additions that may have to
 * follow it. */
#if defined(__x86_64__)
enum { ACCUMULATOR_COUNT = 12, PRODUCT_COUNT = 16 };
#define MULTIPLY(acc, factor) __asm__ volatile("vpmaddwd %1, %1, %0" : "=x"(acc) : "x"(factor))
#else
#if defined(__ARM_FEATURE_MATMUL_INT8)
enum { ACCUMULATOR_COUNT = 24, PRODUCT_COUNT = 32 };
#define INSTRUCTION "smmla %0.4s, %1.16b, %1.16b"
#elif defined(__ARM_FEATURE_DOTPROD)
enum { ACCUMULATOR_COUNT = 24, PRODUCT_COUNT = 16 };
#define INSTRUCTION "sdot %0.4s, %1.16b, %1.16b"
#else
enum { ACCUMULATOR_COUNT = 24, PRODUCT_COUNT = 8 };
#define INSTRUCTION "smlal %0.8h, %1.8b, %1.8b"
#endif
#define MULTIPLY(acc, factor) __asm__ volatile(INSTRUCTION : "+w"(acc) : "w"(factor))
#endif

#ifdef __ARM_FEATURE_DOTPROD
static
#endif
    uint64_t INT8_SYMBOL(run_multiply_add_loop)(enum cb_dtype dtype, enum cb_accumulator,
                                                uint64_t iterations)
{
    if (!dtype_is_quantised(dtype))
        return 0;
#ifdef __x86_64__
    static int is_surpassed = -1; /* CPUID is slow under a hypervisor */
    if (is_surpassed < 0)
        is_surpassed = has_faster_instructions();
    if (is_surpassed)
        return 0;
#endif
    acc_part acc[ACCUMULATOR_COUNT] = {}, factor = (acc_part){} + 1;
    for (uint64_t iteration = 0; iteration < iterations; iteration++)
        UNROLL_FOR (i, ACCUMULATOR_COUNT)
            MULTIPLY(acc[i], factor);
    return iterations * ACCUMULATOR_COUNT * PRODUCT_COUNT;
}

#ifdef __ARM_FEATURE_DOTPROD
const struct isa ISA_SYMBOL = {STRINGIFY(ISA), INT8_FEATURES, INT8_SYMBOL(run_multiply_add_loop)};
#endif
