executable('test_protocol', 'test_protocol.c', dependencies: [protocol_dep, cmocka_dep])
