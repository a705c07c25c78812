# The lowest instruction set of an architecture also has the operators' kernels.
int8_depthwise_sources = ['depthwise.c', 'depthwise_any.c']
int8_baseline_sources = int8_depthwise_sources + ['byte_table.c', 'gemm_widening.c', 'operators.c']
int8_sets = {
  'x86_64': [['avx2', 'avx2.h', ['-mavx2', '-mfma', '-mf16c'], int8_baseline_sources + ['gemm_factored.c', 'gemv.c']]],
  'aarch64': [
    ['neon', 'neon.h', ['-march=armv8-a'], int8_baseline_sources],
    ['neondot', 'neon.h', ['-march=armv8.2-a+dotprod'], int8_depthwise_sources + ['gemm_dot.c']],
    ['neoni8mm', 'neon.h', ['-march=armv8.2-a+dotprod+i8mm'], ['gemm_dot.c']],
  ],
}

foreach entry : int8_sets.get(host_machine.cpu_family(), [])
  args = entry[2] + ['-DISA=' + entry[0], '-DVECTOR_HEADER="kernels/int8/@0@"'.format(entry[1])]
  isa_libraries += static_library(
    entry[0] + '_int8',
    'isa.c',
    'set.c',
    entry[3],
    # See the float kernels of each architecture for these flags.
    c_args: args + (entry[0] == 'avx2' ? ['-fno-tree-slp-vectorize'] : ['-falign-loops=4']),
    dependencies: microkernel_dep,
    override_options: ['optimization=2'],
  )
endforeach
