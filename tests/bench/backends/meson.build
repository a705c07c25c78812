foreach name : ['test_arena', 'test_libraries', 'test_reference_graphs', 'show_code_id', 'show_threads']
  executable(name, name + '.c', dependencies: [backends_dep, verify_dep, host_dep, cmocka_dep])
endforeach

if '-DXNNPACK_RESHAPES=1' in xnnpack_args
  shared_module(
    'fake_sme_xnnpack',
    'fake_sme_xnnpack.c',
    dependencies: [base_dep, xnnpack_dep.partial_dependency(compile_args: true)],
    name_prefix: '',
  )
endif
