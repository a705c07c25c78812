foreach name : ['statistics', 'confidence_sequence', 'pair_estimator', 'paired_comparison']
  executable('test_' + name, 'test_' + name + '.c', dependencies: [runner_dep, cmocka_dep])
endforeach

foreach name : ['faulty_backend', 'variant_backend']
  shared_module(
    name,
    name + '.c',
    meson.project_source_root() / 'bench/backends/reference.c',
    name_prefix: '',
    dependencies: [reference_dep, pthreadpool_dep],
  )
endforeach
