executable('test_operators', 'test_operators.c', dependencies: [models_dep, cmocka_dep])
