// The self-check over many seeds, with no Python, so that it can run under an emulator.
#include <cstdio>

#include "dispatch.h"

int main() {
  int failures = 0;
  for (const dragoman::Kernels* kernels : dragoman::supported_kernels()) {
    bool same = true;
    for (unsigned seed = 1; seed <= 50; ++seed) same &= dragoman::passes_self_check(*kernels, seed);
    std::printf("%s %s\n", kernels->name, same ? "ok" : "differs");
    failures += !same;
  }
  return failures;
}
