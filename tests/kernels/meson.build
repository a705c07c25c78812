executable('test_reference', 'test_reference.c', dependencies: [reference_dep, cmocka_dep])

isa_groups_source = files('isa_groups.c')
kernel_test_helpers = files('guarded_tensor.c') + isa_groups_source
executable('test_kernels', 'test_kernels.c', kernel_test_helpers, dependencies: [host_dep, cmocka_dep])
graph_builder_lib = static_library('graph_builder', 'graph_builder.c', kernel_test_helpers, dependencies: [backends_dep, host_dep, cmocka_dep])
foreach name : ['test_driver', 'test_fusion', 'test_int8', 'test_operators', 'test_threads']
  executable(name, name + '.c', link_with: graph_builder_lib, dependencies: [backends_dep, host_dep, cmocka_dep])
endforeach
executable('test_winograd', 'test_winograd.c', kernel_test_helpers, dependencies: [host_dep, cmocka_dep])
executable('test_kernel_interface', 'test_kernel_interface.c', 'guarded_tensor.c', dependencies: [kernels_dep, cmocka_dep])
