// Chooses the kernels for the CPU at share.
#pragma once

#include <string>
#include <vector>

#include "kernels/kernels.h"

namespace dragoman {

// The sets that this build holds and this CPU can run, fastest first. The last is the portable one.
std::vector<const Kernels*> supported_kernels();

// Whether every kernel of the set gives the portable one's very bits on a fixed trial.
bool passes_self_check(const Kernels&, unsigned seed = 1);

// The named set, or with no name the fastest that passes the self-check.
const Kernels& choose_kernels(const std::string& name);

}  // namespace dragoman
