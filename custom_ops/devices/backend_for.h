// Instantiates every kernel for one device.
#pragma once

#include "devices/backend.h"
#include "kernels/all.h"

#define NNCONV_QUOTED(name) #name
#define NNCONV_NAME(macro) NNCONV_QUOTED(macro)

namespace nnconv::NNCONV_TARGET {

template <class Device>
class BackendFor : public Backend {
 public:
  const char* name() const override { return NNCONV_NAME(NNCONV_TARGET); }
  int lanes() const override { return NNCONV_LANES; }
#define NNCONV_DEFINE(Problem) \
  void run(const Executor& executor, const Problem& problem) const override { launch(Device{executor}, problem); }
  NNCONV_PROBLEMS(NNCONV_DEFINE)
#undef NNCONV_DEFINE
};

}  // namespace nnconv::NNCONV_TARGET
