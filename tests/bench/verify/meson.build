foreach name : ['test_backend_instance', 'test_calling_convention', 'test_oracle_stream']
  executable(name, name + '.c', dependencies: [verify_dep, backends_dep, cmocka_dep])
endforeach
executable(
  'test_random_convolutions',
  'test_random_convolutions.c',
  isa_groups_source,
  dependencies: [verify_dep, backends_dep, cmocka_dep],
)

shared_module(
  'injected_faults',
  'injected_faults.c',
  'winograd_kernel.c',
  meson.project_source_root() / 'bench/backends/reference.c',
  name_prefix: '',
  dependencies: [reference_dep, pthreadpool_dep],
)
shared_module(
  'mutated_operators',
  'mutated_operators.c',
  meson.project_source_root() / 'bench/backends/reference.c',
  name_prefix: '',
  dependencies: [reference_dep, pthreadpool_dep],
)
