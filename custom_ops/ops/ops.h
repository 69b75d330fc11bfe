// The ops of the domain ai.nnconv. Each checks its attributes and shapes, then hands a problem to the backend.
#pragma once

#include "ort/node.h"

namespace nnconv {

std::vector<Op> chain_ops();
std::vector<Op> conv_block_ops();
std::vector<Op> conv_gradient_ops();
std::vector<Op> formula_ops();
std::vector<Op> label_loss_ops();
std::vector<Op> local_ops();
std::vector<Op> nailbed_ops();
std::vector<Op> norm_ops();
std::vector<Op> pool_gradient_ops();
std::vector<Op> quantize_ops();
std::vector<Op> sign_ops();

inline std::vector<Op> all_ops() {
  std::vector<Op> ops;
  for (const auto& family : {chain_ops(), conv_block_ops(), conv_gradient_ops(), formula_ops(), label_loss_ops(),
                             local_ops(), nailbed_ops(), norm_ops(), pool_gradient_ops(), quantize_ops(), sign_ops()}) {
    ops.insert(ops.end(), family.begin(), family.end());
  }
  return ops;
}

}  // namespace nnconv
