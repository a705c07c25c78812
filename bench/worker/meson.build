worker_needs = [protocol_dep, backends_dep, verify_dep, benchmark_dep]
worker_lib = static_library(
  'worker',
  'case_checks.c',
  'case_session.c',
  'code_location.c',
  'crash_handler.c',
  'description.c',
  'input_probe.c',
  'layerwise_runner.c',
  'remap_text.c',
  'reuse_check.c',
  'sampler.c',
  'timing_loop.cc',
  'tracer.c',
  'worker.c',
  cpp_args: '-std=c++23',
  dependencies: [worker_needs, facts_dep],
)
worker_dep = declare_dependency(link_with: worker_lib, dependencies: worker_needs)
