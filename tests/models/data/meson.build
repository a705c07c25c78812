executable('test_workload', 'test_workload.c', dependencies: [models_dep, reference_dep, cmocka_dep])
