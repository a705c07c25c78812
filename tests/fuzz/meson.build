# replay_NAME runs saved inputs in any build. fuzz_NAME needs the build that run.sh makes.
fuzz_targets = {
  'spec': models_dep,
  'network': models_dep,
  'npy': models_dep,
  'safetensors': models_dep,
  'protocol': protocol_dep,
}

foreach name, needs : fuzz_targets
  target = declare_dependency(sources: [name + '.c', 'accepted.c'], dependencies: needs)
  executable('replay_' + name, 'replay.c', dependencies: target)
  if '-fsanitize=fuzzer-no-link' in get_option('c_args')
    executable('fuzz_' + name, dependencies: target, link_args: '-fsanitize=fuzzer')
  endif
endforeach
