/* Lets the loops that dominate verification use AVX2 and FMA where the CPU has them. */
#ifndef BENCH_VERIFY_VECTORISE_H
#define BENCH_VERIFY_VECTORISE_H

#ifdef __x86_64__
#define VECTORISED __attribute__((target_clones("arch=x86-64-v3", "default")))
enum { VECTOR_BYTES = 32 };
#else
#define VECTORISED
enum { VECTOR_BYTES = 16 };
#endif

/* Before a loop with a small constant count, so that the arrays that it indexes stay in registers.
 */
#define UNROLLED _Pragma("GCC unroll 8")

#endif
