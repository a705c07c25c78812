verify_deps = [models_dep, host_dep]
verify_lib = static_library(
  'verify',
  'alternate_input.c',
  'backend_instance.c',
  'check.c',
  'checked_call.c',
  'error_model.c',
  'error_stats.c',
  'exact_data.c',
  'fp_state.c',
  'guarded_buffer.c',
  'impulse_check.c',
  'layer_check.c',
  'memory_estimate.c',
  'network_check.c',
  'operator_table.c',
  'oracle.c',
  'oracle_cache.c',
  'probe.c',
  'rounding.c',
  'winograd.c',
  'operators/conv.c',
  'operators/elementwise.c',
  'operators/global_average_pool.c',
  'operators/max_pool.c',
  dependencies: verify_deps,
  # An unoptimised build must be verified as quickly as any other: the gate has to judge it.
  override_options: ['optimization=3'],
  # These let loops with sqrt, comparisons and reductions vectorise. No OpenMP runtime is linked.
  c_args: ['-fno-math-errno', '-fno-trapping-math', '-fopenmp-simd'],
)
verify_dep = declare_dependency(link_with: verify_lib, dependencies: verify_deps)
