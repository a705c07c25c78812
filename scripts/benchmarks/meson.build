executable(
  'xnnpack_bare_loop',
  'xnnpack_bare_loop.c',
  c_args: xnnpack_args,
  dependencies: [base_dep, models_dep, xnnpack_dep],
  build_by_default: get_option('tests'),
)
executable(
  'thread_traffic',
  'thread_traffic.c',
  dependencies: [kernels_dep, models_dep],
  build_by_default: get_option('tests'),
)
