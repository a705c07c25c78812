# Without contraction, every compiler and architecture rounds alike.
reference_lib = static_library(
  'reference',
  'activation.c',
  'binary.c',
  'conv.c',
  'convert.c',
  'global_average_pool.c',
  'movement.c',
  'operators.c',
  'requantise.c',
  'resize.c',
  'softmax.c',
  'window_pool.c',
  c_args: '-ffp-contract=off',
  dependencies: base_dep,
)
reference_dep = declare_dependency(link_with: reference_lib, dependencies: graph_dep)
