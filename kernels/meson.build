subdir('reference')

# With inline checks in their unrolled loops, the microkernels take 30 times as long to compile. They
# keep ASan's checks of the tensors, as calls.
sanitizer_args = []
if get_option('b_sanitize') != 'none'
  sanitizer_args = ['-fno-sanitize=undefined', '-fno-sanitize-address-use-after-scope']
  if cc.get_id() == 'gcc'
    sanitizer_args += ['--param=asan-stack=0', '--param=asan-instrumentation-with-call-threshold=0']
  else
    sanitizer_args += ['-mllvm=-asan-stack=0', '-fsanitize-address-outline-instrumentation']
  endif
endif
microkernel_dep = declare_dependency(compile_args: sanitizer_args, dependencies: base_dep)

# Each instruction set is a separate library, so that its compiler flags apply to no other code.
isa_libraries = []
kernel_set_source = files('common/operators/table.c', 'common/set.c')
# For the kernel sets that define SIMD_HEADER. One set of each architecture also has copy_source.
operator_sources = files(
  'common/operators/activations.c',
  'common/operators/activations_f32.c',
  'common/operators/average_pool.c',
  'common/operators/binary.c',
  'common/operators/max_pool.c',
  'common/operators/resize_bilinear.c',
  'common/operators/softmax.c',
)
copy_source = files('common/operators/copy.c')
if host_machine.cpu_family() == 'x86_64'
  subdir('x86')
elif host_machine.cpu_family() == 'aarch64'
  subdir('arm')
endif
subdir('int8')

kernels_lib = static_library(
  'kernels',
  'common/pack.c',
  'core_model.c',
  'driver/algorithms/depthwise.c',
  'driver/algorithms/direct.c',
  'driver/algorithms/gemm.c',
  'driver/algorithms/im2col.c',
  'driver/algorithms/table.c',
  'driver/algorithms/winograd.c',
  'driver/algorithms/winograd_weights.c',
  'driver/arena.c',
  'driver/conv.c',
  'driver/copy.c',
  'driver/footprint.c',
  'driver/fused_group.c',
  'driver/geometry.c',
  'driver/memory.c',
  'driver/operators/concat.c',
  'driver/operators/conv.c',
  'driver/operators/elementwise.c',
  'driver/operators/global_average_pool.c',
  'driver/operators/pad.c',
  'driver/operators/permute.c',
  'driver/operators/pool.c',
  'driver/operators/quantised.c',
  'driver/operators/resize.c',
  'driver/operators/slice.c',
  'driver/operators/softmax.c',
  'driver/operators/table.c',
  'driver/operators/through_f32.c',
  'driver/operators/transposed_conv.c',
  'driver/prefetch.c',
  'driver/program.c',
  'driver/run.c',
  'driver/schedule.c',
  'driver/scheduler.c',
  'driver/selection.c',
  'driver/stage.c',
  'driver/steps.c',
  'driver/thread_plan.c',
  'driver/views.c',
  'int8/pack.c',
  'isa.c',
  'quantisation.c',
  link_with: isa_libraries,
  dependencies: [graph_dep, pthreadpool_dep],
)
kernels_dep = declare_dependency(link_with: kernels_lib, dependencies: [graph_dep, pthreadpool_dep])
