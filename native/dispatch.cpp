#include "dispatch.h"

#include <stdexcept>

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__APPLE__)
#include <sys/sysctl.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

namespace dragoman {

namespace kernel_sets {
extern const Kernels portable, avx2, avxvnni, avx512vnni, neon;
}
namespace training_sets {
extern const TrainingKernels portable, avx2, avxvnni, avx512vnni, neon;
}

namespace {

#if defined(HAVE_avxvnni)
bool has_avx_vnni() {
  unsigned a = 0, b = 0, c = 0, d = 0;
  return __builtin_cpu_supports("avx2") && __get_cpuid_count(7, 1, &a, &b, &c, &d) && (a >> 4 & 1);
}
#endif

#if defined(HAVE_neon)
bool has_dot_product() {
#if defined(__APPLE__)
  int present = 0;
  size_t size = sizeof present;
  return sysctlbyname("hw.optional.arm.FEAT_DotProd", &present, &size, nullptr, 0) == 0 && present;
#else
  return getauxval(AT_HWCAP) & HWCAP_ASIMDDP;
#endif
}
#endif

}  // namespace

std::vector<const Kernels*> supported_kernels() {
  std::vector<const Kernels*> sets;
#if defined(HAVE_avx512vnni)
  if (__builtin_cpu_supports("avx512vnni") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512dq")) {
    sets.push_back(&kernel_sets::avx512vnni);
  }
#endif
#if defined(HAVE_avxvnni)
  if (has_avx_vnni() && __builtin_cpu_supports("fma")) sets.push_back(&kernel_sets::avxvnni);
#endif
#if defined(HAVE_avx2)
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) sets.push_back(&kernel_sets::avx2);
#endif
#if defined(HAVE_neon)
  if (has_dot_product()) sets.push_back(&kernel_sets::neon);
#endif
  sets.push_back(&kernel_sets::portable);
  return sets;
}

const Kernels& choose_kernels(const std::string& name) {
  std::string names;
  for (const Kernels* set : supported_kernels()) {
    if (name.empty() ? set == &kernel_sets::portable || passes_self_check(*set) : name == set->name) return *set;
    names += (names.empty() ? "" : ", ") + std::string(set->name);
  }
  throw std::invalid_argument("this CPU has no kernels named '" + name + "'. Choose from: " + names);
}

const TrainingKernels& training_kernels([[maybe_unused]] const Kernels& set) {
#if defined(HAVE_avx512vnni)
  if (&set == &kernel_sets::avx512vnni) return training_sets::avx512vnni;
#endif
#if defined(HAVE_avxvnni)
  if (&set == &kernel_sets::avxvnni) return training_sets::avxvnni;
#endif
#if defined(HAVE_avx2)
  if (&set == &kernel_sets::avx2) return training_sets::avx2;
#endif
#if defined(HAVE_neon)
  if (&set == &kernel_sets::neon) return training_sets::neon;
#endif
  return training_sets::portable;
}

}  // namespace dragoman
