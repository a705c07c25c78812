# The code that needs neither JSON nor I/O, which kernels/ and the backends link too.
graph_lib = static_library(
  'graph',
  'data/arena.c',
  'graph/lifetimes.c',
  'graph/memory_planner.c',
  'graph/views.c',
  dependencies: base_dep,
)
graph_dep = declare_dependency(link_with: graph_lib, dependencies: base_dep)

models_sources = files(
  'data/init_scales.c',
  'data/npy.c',
  'data/random.c',
  'data/seeded.c',
  'data/tensor_files.c',
  'data/workload.c',
  'names.c',
  'networks/embedded.c',
  'networks/mobilenet.c',
  'networks/network.c',
  'networks/network_file.c',
  'networks/spec.c',
  'operators/activation.c',
  'operators/binary.c',
  'operators/block.c',
  'operators/channel_shuffle.c',
  'operators/clamp.c',
  'operators/concat.c',
  'operators/conv.c',
  'operators/fields.c',
  'operators/global_average_pool.c',
  'operators/kinds.c',
  'operators/layer.c',
  'operators/pad.c',
  'operators/quantisation.c',
  'operators/reshape.c',
  'operators/resize.c',
  'operators/slice.c',
  'operators/table.c',
  'operators/transpose.c',
  'operators/transposed_conv.c',
  'operators/window.c',
  'operators/window_pool.c',
  'operators/work.c',
)
models_needs = [graph_dep, jansson_dep]

models_lib = static_library('models', models_sources, dependencies: models_needs)
models_dep = declare_dependency(link_with: models_lib, dependencies: models_needs)
