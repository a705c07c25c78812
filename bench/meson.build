subdir('host')
subdir('backends')
subdir('verify')

build_flags = ['-O' + get_option('optimization')] + code_flags + get_option('c_args')
if get_option('b_sanitize') != 'none'
  build_flags += '-fsanitize=' + get_option('b_sanitize')
endif
facts = configuration_data()
facts.set_quoted('BUILD_VERSION', meson.project_version())
facts.set_quoted('BUILD_COMPILER', cc.get_id() + ' ' + cc.version())
facts.set_quoted('BUILD_FLAGS', ' '.join(build_flags))
facts.set_quoted('BUILD_TYPE', get_option('optimization') in ['2', '3'] ? 'release' : 'debug')
facts.set_quoted('BUILD_BENCHMARK_VERSION', benchmark_dep.version())
facts_dep = declare_dependency(
  sources: [
    configure_file(output: 'build.h', configuration: facts),
    vcs_tag(
      input: 'commit.h.in',
      output: 'commit.h',
      command: ['git', '-C', meson.project_source_root(), '--git-dir=.git', 'describe', '--always', '--dirty', '--exclude=*'],
      fallback: 'unknown',
    ),
  ],
)

common_lib = static_library('common', 'memory.c', 'outcome.c', 'statistics.c', dependencies: models_dep)
common_dep = declare_dependency(link_with: common_lib, dependencies: models_dep)

subdir('protocol')
subdir('results')
subdir('worker')
subdir('runner')
subdir('report')
subdir('cli')

bench_libraries = [common_lib, protocol_lib, results_lib, worker_lib, runner_lib, report_lib]
