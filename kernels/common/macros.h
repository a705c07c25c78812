/* Compiler control and naming macros for the microkernels of every architecture. */
#ifndef KERNELS_COMMON_MACROS_H
#define KERNELS_COMMON_MACROS_H

#define CONCAT_(a, b)    a##b
#define CONCAT(a, b)     CONCAT_(a, b)
#define STRINGIFY_(text) #text
#define STRINGIFY(text)  STRINGIFY_(text)

/* Kernel sources are compiled once per instruction set (ISA) and element size (ELEMENT_BITS).
 * SYMBOL(set) is set_avx2_f16, and KERNEL_NAME("gemm-6x16") is "f16-gemm-6x16-avx2". */
#define SYMBOL(name)      CONCAT(CONCAT(name##_, ISA), CONCAT(_f, ELEMENT_BITS))
#define KERNEL_NAME(name) "f" STRINGIFY(ELEMENT_BITS) "-" name "-" STRINGIFY(ISA)
#define ISA_SYMBOL        CONCAT(isa_, ISA)

/* Tile functions take constant sizes. Once inlined and unrolled, their arrays become registers. */
#define INLINE   [[gnu::always_inline]] static inline
#define NOINLINE [[gnu::noinline]] static

#ifdef __clang__ /* Clang would apply a numeric factor before inlining makes the count constant.   \
                  */
#define UNROLL_PRAGMA _Pragma("clang loop unroll(full)")
#else
#define UNROLL_PRAGMA _Pragma("GCC unroll 128")
#endif

/* A fully unrolled loop over [0, count). `count` is evaluated first, because GCC ignores the pragma
 * if the loop condition contains a branch. */
/* NOLINTBEGIN(bugprone-macro-parentheses): `index` is a declarator. */
#define UNROLL_FOR(index, count)                                                                   \
    UNROLL_PRAGMA for (int index = 0, index##_count = (count); index < index##_count; index++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Hides the value of an integer or pointer from the optimiser. A pointer is then incremented as
 * written, instead of every address and loaded value of a tile being kept live. */
#define OPAQUE(variable) __asm__ volatile("" : "+r"(variable))

/* Completes earlier stores before inline assembly that reads memory without declaring it. */
INLINE void compiler_barrier(void)
{
    __asm__ volatile("" ::: "memory");
}

/* Defines a kernel.get_tile function for a tile size that is a compile-time constant. */
#define DEFINE_CONSTANT_TILE(function, ...)                                                        \
    static struct tile function(void)                                                              \
    {                                                                                              \
        return (struct tile){__VA_ARGS__};                                                         \
    }

#endif
