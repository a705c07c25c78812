phones = files('phones.c')
fakes = phones + files('fake_scheduler.c', 'fake_pmu.c')
fake_deps = [host_dep, cc.find_library('dl', required: false)]

foreach name : ['cpu_monitor', 'cores', 'counters', 'isolation']
  executable('test_' + name, 'test_' + name + '.c', fakes, dependencies: [fake_deps, cmocka_dep])
endforeach
foreach name : ['core_probe', 'limits', 'worker']
  executable('test_' + name, 'test_' + name + '.c', dependencies: [host_dep, cmocka_dep])
endforeach

# For tests of the command line: a phone's files, and its kernel as a library to preload.
executable('write_phone', 'write_phone.c', phones, dependencies: base_dep)
shared_module('fake_kernel', fakes, dependencies: fake_deps)

executable('count_loop', 'count_loop.c', dependencies: host_dep)
