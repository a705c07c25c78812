runner_needs = [protocol_dep, results_dep, backends_dep, verify_dep]
runner_lib = static_library(
  'runner',
  'ab_scheduler.c',
  'available_memory.c',
  'case_loop.c',
  'case_data.c',
  'case_order.c',
  'case_runner.c',
  'case_timing.c',
  'case_verification.c',
  'command.c',
  'event_counting.c',
  'kernel_search.c',
  'paced_scheduler.c',
  'pair_sampler.c',
  'process.c',
  'run_scheduler.c',
  'worker_client.c',
  dependencies: runner_needs,
)
runner_dep = declare_dependency(link_with: runner_lib, dependencies: runner_needs)
