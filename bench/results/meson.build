results_needs = [common_dep, host_dep]
results_lib = static_library(
  'results',
  'confidence_sequence.c',
  'description.c',
  'machine.c',
  'paired_comparison.c',
  'plan.c',
  'result_set.c',
  'totals.c',
  dependencies: results_needs,
)
results_dep = declare_dependency(link_with: results_lib, dependencies: results_needs)
