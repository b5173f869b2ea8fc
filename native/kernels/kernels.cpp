// Compiled once per instruction set, with KERNEL_SET and DRAGOMAN_<that name> defined.
#include "rounded_attention.h"
#include "sparse.h"
#include "vocabulary.h"

#define QUOTE_(name) #name
#define QUOTE(name) QUOTE_(name)

namespace dragoman::kernel_sets {

extern const Kernels KERNEL_SET;
const Kernels KERNEL_SET = {
    QUOTE(KERNEL_SET), normalise, activate, recur, quantise, multiply, compress, attend, attend_shared,
    attend_int8, round_head, attend_rounded, look_up, dot_rows, multiply_rows, shortlist,
};

}  // namespace dragoman::kernel_sets
