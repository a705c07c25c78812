report_lib = static_library(
  'report',
  'changes_table.c',
  'counters_table.c',
  'errors_table.c',
  'grid.c',
  'output.c',
  'paired_report.c',
  'report.c',
  'resume.c',
  'rows.c',
  'tables.c',
  'times_table.c',
  dependencies: results_dep,
)
report_dep = declare_dependency(link_with: report_lib, dependencies: results_dep)
