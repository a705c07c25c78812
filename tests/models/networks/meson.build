executable('test_network', 'test_network.c', dependencies: [models_dep, cmocka_dep])
