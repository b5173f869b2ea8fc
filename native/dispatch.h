// Chooses the kernels for the CPU at hand.
#pragma once

#include <string>
#include <vector>

#include "kernels/kernels.h"
#include "kernels/training.h"

namespace dragoman {

// The sets that this build holds and this CPU can run, fastest first. The last is the portable one.
std::vector<const Kernels*> supported_kernels();

// Whether every kernel of the set gives the portable one's very bits on a fixed trial.
bool passes_self_check(const Kernels&, unsigned seed = 1);

// The named set, or with no name the fastest that passes the self-check.
const Kernels& choose_kernels(const std::string& name);

// Those for the same instructions as this set.
const TrainingKernels& training_kernels(const Kernels&);

}  // namespace dragoman
