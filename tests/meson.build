# Each tests/DIR/test_NAME.c is a cmocka program, built as tests/DIR/test_NAME and run by pytest.
cmocka_dep = dependency('cmocka')

subdir('models')
subdir('kernels')
subdir('bench/backends')
subdir('bench/verify')
subdir('bench/host')
subdir('bench/protocol')
subdir('bench/runner')
subdir('fuzz')
