arm_flags = {
  'neon': [],
  'neonfp16': ['-march=armv8.2-a+fp16'],
  'neonfhm': ['-march=armv8.2-a+fp16+fp16fml'],
}

foreach isa, flags : arm_flags
  args = flags + ['-DISA_HEADER="kernels/arm/@0@.h"'.format(isa), '-DKERNELS_HEADER="kernels/arm/kernels.h"']
  has_operators = isa != 'neonfhm'
  args += has_operators ? ['-DSIMD_HEADER="kernels/arm/simd.h"'] : []
  isa_libraries += static_library(
    isa,
    'depthwise.c',
    'depthwise_any.c',
    'direct.c',
    'gemm.c',
    'global_average_pool.c',
    'isa.c',
    'winograd.c',
    kernel_set_source,
    has_operators ? operator_sources : [],
    isa == 'neon' ? copy_source : [],
    # Inner loops are entered every few dozen cycles, and would execute alignment padding each time.
    # Functions stay aligned, so an unrelated edit cannot change a loop's alignment.
    c_args: args + ['-falign-loops=4'],
    dependencies: microkernel_dep,
    # Lane indices and offsets must be immediates, which they become only after loop unrolling.
    override_options: ['optimization=2'],
  )
endforeach

isa_libraries += static_library('sme', 'sme.c', 'sme_gemm.S', dependencies: base_dep)
