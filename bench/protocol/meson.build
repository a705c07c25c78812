protocol_lib = static_library('protocol', 'message.c', 'reply.c', 'request.c', dependencies: [common_dep, host_dep])
protocol_dep = declare_dependency(link_with: protocol_lib, dependencies: [common_dep, host_dep])
