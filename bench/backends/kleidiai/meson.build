peer_sources = files('backend.c', 'kernels.c')

if host_machine.cpu_family() != 'aarch64'
  error('-Dkleidiai: KleidiAI is for AArch64. From another host, use `convbench bundle --kleidiai default`.')
endif

if get_option('kleidiai') == 'system'
  prefix = meson.get_external_property('sys_root', '') + '/usr'
else
  prefix = meson.project_source_root() / fs.expanduser(get_option('kleidiai'))
endif
kai_headers = ''
kai_library = ''
foreach subdirectory : ['.', 'aarch64-linux-gnu']
  if fs.is_file(prefix / 'include' / subdirectory / 'kai/kai_common.h')
    kai_headers = prefix / 'include' / subdirectory
  endif
  foreach file_name : ['libkleidiai.so', 'libkleidiai.a']
    foreach directory : ['lib64', 'lib']
      if fs.is_file(prefix / directory / subdirectory / file_name)
        kai_library = prefix / directory / subdirectory / file_name
      endif
    endforeach
  endforeach
endforeach
if kai_headers == '' or kai_library == ''
  error(f'-Dkleidiai: @prefix@ has no lib/libkleidiai and include/kai. Debian 13 and later have the package libkleidiai-dev.')
endif

# Releases differ in their kernels, and each kernel has its own header. kernels.c uses those that
# exist. A row is [the macro of kernels.c, its name, element type, features, accumulator, cost,
# KleidiAI's kernel, its packer of weights, its packer of inputs]. The costs of the NEON
# kernels are from `cycles --kernel all`; the others only rank SME2 before SME before NEON.
x16_sme = 'rhs_pack_kxn_x16p2vlx2b_x16_x16_sme'
x32_sme = 'rhs_pack_kxn_f32p2vlx1biasf32_f32_f32_sme'
x8_sme = 'rhs_pack_kxn_qsi8cxp2vlx4sb_qs8cx_f32_i32_sme'
x16_neon = 'rhs_pack_kxn_x16p32x1b_x16_x16_neon'
x32_neon = 'rhs_pack_kxn_x32p16x1b_x32_x32_neon'
x16_packed = [x16_sme, 'lhs_pack_x16p2vlx2_x16_sme']
x32_packed = [x32_sme, 'lhs_pack_f32p2vlx1_f32_sme']
x8_packed = [x8_sme, 'lhs_pack_x8p2vlx4_x8_sme']
x16_indirect = ['rhs_imatmul_pack_kxn_x16p2vlx2b_x16_x16_sme', 'lhs_imatmul_pack_x16p2vlx2_x16p_sme']
x32_indirect = ['rhs_imatmul_pack_kxn_x32p2vlx1b_x32_x32_sme', 'lhs_imatmul_pack_x32p2vlx1_x32p_sme']
x8_indirect = ['rhs_imatmul_pack_kxn_qsi8cxp2vlx4sb_qs8cx_f32_i32_sme', 'lhs_imatmul_pack_x8p2vlx4_x8p_sme']
kai_kernels = [
  ['DIRECT', 'f16_6x16_neon', 'F16', 'CB_NEON_FP16', 'F16', '100', 'matmul_clamp_f16_f16_f16p16x1biasf16_6x16x8_neon_mla', 'rhs_pack_kxn_f16p16x1biasf16_f16_f16_neon'],
  ['DIRECT', 'f16_6x32_neon', 'F16', 'CB_NEON_FP16', 'F16', '99', 'matmul_clamp_f16_f16_f16p32x1b_6x32_neon_mla', x16_neon],
  ['DIRECT', 'f16_6x32_a55', 'F16', 'CB_NEON_FP16', 'F16', '83', 'matmul_clamp_f16_f16_f16p32x1b_6x32_neon_mla_cortexa55', x16_neon],
  ['DIRECT', 'f32_6x8_neon', 'F32', 'CB_NEON', 'F32', '100', 'matmul_clamp_f32_f32_f32p8x1biasf32_6x8x4_neon_mla', 'rhs_pack_kxn_f32p8x1biasf32_f32_f32_neon'],
  ['DIRECT', 'f32_6x16_neon', 'F32', 'CB_NEON', 'F32', '99', 'matmul_clamp_f32_f32_f32p16x1b_6x16_neon_mla', x32_neon],
  ['DIRECT', 'f32_6x16_a55', 'F32', 'CB_NEON', 'F32', '79', 'matmul_clamp_f32_f32_f32p16x1b_6x16_neon_mla_cortexa55', x32_neon],
  ['DIRECT', 'f32_6x4vl_sve', 'F32', 'CB_SVE', 'F32', '99', 'matmul_clamp_f32_f32_f32p4vlx1b_6x4vl_sve_mla', 'rhs_pack_kxn_x32p4vlx1b_x32_x32_sve'],
  ['DIRECT', 'f16_gemv_sme', 'F16', 'CB_SME', 'F32', '50', 'matmul_clamp_f16_f16_f16p2vlx2b_1x8vl_sme_mla', x16_sme],
  ['DIRECT', 'f16_gemv_sme2', 'F16', 'CB_SME2', 'F32', '40', 'matmul_clamp_f16_f16_f16p2vlx2b_1x16vl_sme2_dot', x16_sme],
  ['DIRECT', 'f32_gemv_sme', 'F32', 'CB_SME', 'F32', '50', 'matmul_clamp_f32_f32_f32p2vlx1b_1x8vl_sme_mla', x32_sme],
  ['DIRECT', 'f32_gemv_sme2', 'F32', 'CB_SME2', 'F32', '40', 'matmul_clamp_f32_f32_f32p2vlx1b_1x16vl_sme2_mla', x32_sme],
  ['DIRECT', 's8_gemv_sme2', 'S8', 'CB_SME2', 'I32', '40', 'matmul_clamp_qai8_qai8_qsi8cxp2vlx4sb_1x16vl_sme2_dot', x8_sme],
  ['PACKED', 'f16_gemm_sme', 'F16', 'CB_SME', 'F32', '25', 'matmul_clamp_f16_f16p2vlx2_f16p2vlx2b_2vlx2vl_sme_mopa'] + x16_packed,
  ['PACKED', 'f16_gemm_sme2', 'F16', 'CB_SME2', 'F32', '20', 'matmul_clamp_f16_f16p2vlx2_f16p2vlx2_2vlx2vl_sme2_mopa'] + x16_packed,
  ['PACKED', 'f32_gemm_sme', 'F32', 'CB_SME', 'F32', '25', 'matmul_clamp_f32_f32p2vlx1_f32p2vlx1b_2vlx2vl_sme_mopa'] + x32_packed,
  ['PACKED', 'f32_gemm_sme2', 'F32', 'CB_SME2', 'F32', '20', 'matmul_clamp_f32_f32p2vlx1_f32p2vlx1biasf32_sme2_mopa'] + x32_packed,
  ['PACKED', 's8_gemm_sme', 'S8', 'CB_SME', 'I32', '25', 'matmul_clamp_qai8_qai8p2vlx4_qsi8cxp2vlx4sb_2vlx2vl_sme_mopa'] + x8_packed,
  ['PACKED', 's8_gemm_sme2', 'S8', 'CB_SME2', 'I32', '20', 'matmul_clamp_qai8_qai8p2vlx4_qsi8cxpsb2vlx4_2vlx2vl_sme2_mopa'] + x8_packed,
  ['INDIRECT', 'f16_igemm_sme', 'F16', 'CB_SME', 'F32', '24', 'imatmul_clamp_f16_f16p2vlx2_f16p2vlx2b_2vlx2vl_sme_mopa'] + x16_indirect,
  ['INDIRECT', 'f16_igemm_sme2', 'F16', 'CB_SME2', 'F32', '19', 'imatmul_clamp_f16_f16p2vlx2_f16p2vlx2_2vlx2vl_sme2_mopa'] + x16_indirect,
  ['INDIRECT', 'f32_igemm_sme', 'F32', 'CB_SME', 'F32', '24', 'imatmul_clamp_f32_f32p2vlx1_f32p2vlx1b_2vlx2vl_sme_mopa'] + x32_indirect,
  ['INDIRECT', 'f32_igemm_sme2', 'F32', 'CB_SME2', 'F32', '19', 'imatmul_clamp_f32_f32p2vlx1_f32p2vlx1b_2vlx2vl_sme2_mopa'] + x32_indirect,
  ['INDIRECT', 's8_igemm_sme', 'S8', 'CB_SME', 'I32', '24', 'imatmul_clamp_qai8_qai8p2vlx4_qsi8cxp2vlx4sb_2vlx2vl_sme_mopa'] + x8_indirect,
  ['INDIRECT', 's8_igemm_sme2', 'S8', 'CB_SME2', 'I32', '19', 'imatmul_clamp_qai8_qai8p2vlx4_qsi8cxpsb2vlx4_2vlx2vl_sme2_mopa'] + x8_indirect,
]

kai_found = {}
foreach path : run_command('find', kai_headers / 'kai/', '-name', '*.h', check: true).stdout().strip().split('\n')
  kai_found += {fs.stem(path): path}
endforeach
kai_includes = []
kai_rows = []
foreach row : kai_kernels
  includes = []
  foreach index : range(6, row.length())
    if 'kai_' + row[index] in kai_found
      includes += '#include "@0@"'.format(kai_found['kai_' + row[index]])
    endif
  endforeach
  if includes.length() == row.length() - 6
    kai_includes += includes
    kai_rows += 'KERNEL(@0@)'.format(', '.join(row))
  endif
endforeach
if 'kai_matmul' in kai_found and fs.read(kai_found['kai_matmul']).contains('qsi8cxp16x4sf32bi32_4x16_neon_dotprod')
  kai_includes += '#include "@0@"'.format(kai_found['kai_matmul'])
  kai_rows += 'KERNEL(DOTPROD, s8_gemv_dotprod, S8, CB_NEON_DOT, I32, 80, matmul_clamp_qai8_qai8_qsi8cxp16x4sf32bi32_1x16_neon_dotprod)'
  kai_rows += 'KERNEL(DOTPROD, s8_4x16_dotprod, S8, CB_NEON_DOT, I32, 100, matmul_clamp_qai8_qai8_qsi8cxp16x4sf32bi32_4x16_neon_dotprod)'
endif
if kai_rows.length() == 0
  error(f'-Dkleidiai: @kai_headers@/kai has the header of no kernel that convbench uses.')
endif
configure_file(
  input: 'kernel_list.h.in',
  output: 'kernel_list.h',
  configuration: {'INCLUDES': '\n'.join(kai_includes), 'ROWS': ' '.join(kai_rows)},
)

peer_dep = declare_dependency(
  compile_args: '-isystem' + kai_headers,
  link_args: [kai_library, kai_library.endswith('.so') ? ['-Wl,-rpath,' + fs.parent(kai_library)] : []],
  dependencies: pthreadpool_dep.partial_dependency(compile_args: true, includes: true),
)
