x86_flags = {
  'avx2': ['-mavx2', '-mfma', '-mf16c'],
  'avx512': ['-mavx512f', '-mavx512bw', '-mavx512dq', '-mavx512vl', '-mfma', '-mf16c'],
}

foreach isa, flags : x86_flags
  args = flags + ['-DISA_HEADER="kernels/x86/@0@.h"'.format(isa), '-DKERNELS_HEADER="kernels/x86/kernels.h"']
  isa_libraries += static_library(isa, 'isa.c', c_args: args, dependencies: base_dep)
  has_operators = isa == 'avx2'
  args += has_operators ? ['-DSIMD_HEADER="kernels/x86/simd.h"'] : []
  foreach bits : ['16', '32']
    isa_libraries += static_library(
      isa + '_f' + bits,
      'depthwise.c',
      'depthwise_any.c',
      'direct.c',
      'gemm.c',
      'gemv.c',
      'global_average_pool.c',
      'panel.c',
      'winograd.c',
      kernel_set_source,
      has_operators ? operator_sources : [],
      has_operators and bits == '32' ? copy_source : [],
      # GCC would do the pointer arithmetic between two tiles in vector registers.
      c_args: args + ['-DELEMENT_BITS=' + bits, '-fno-tree-slp-vectorize'],
      dependencies: microkernel_dep,
    )
  endforeach
endforeach
