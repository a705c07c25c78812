executable('test_graph', 'test_graph.c', dependencies: [graph_dep, cmocka_dep])
