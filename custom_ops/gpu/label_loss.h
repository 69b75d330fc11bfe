// A softmax with all that training asks about the labelled class, on a GPU, where each of its dozen steps costs a
// launch.
#pragma once

#include "gpu/staging.h"

namespace nnconv::NNCONV_TARGET {

// A task takes kRows samples, each with kLanes threads.
struct LabelLossKernel {
  static constexpr int kLanes = 32, kRows = kBlockThreads / kLanes, kPasses = 4;

  LabelLoss p;

  // Or -1.
  NNCONV_INLINE int label_of(int64_t row) const {
    const float given = truncf(p.labels[row]);
    return given >= -p.classes && given < p.classes ? static_cast<int>(given + p.classes) % p.classes : -1;
  }

  template <class Team>
  NNCONV_INLINE void operator()(Team& team, int64_t task) const {
    // Each pass leaves one float for each thread.
    float *const peaks = team.scratch, *const sums = peaks + kBlockThreads;
    float *const better = sums + kBlockThreads, *const tied = better + kBlockThreads;
    const auto pass = [&](auto visit) {
      team.each(0, static_cast<int>(lesser<int64_t>(kRows, p.rows - task * kRows)) * kLanes, [&](float, int thread) {
        const int64_t row = task * kRows + thread / kLanes;
        visit(thread, row, p.scores + row * p.classes);
      });
    };
    const auto peak_of = [&](int thread) {
      float peak = -INFINITY;
      for (int lane = 0; lane < kLanes; ++lane) peak = greater(peak, peaks[thread / kLanes * kLanes + lane]);
      return peak;
    };
    const auto total_of = [&](const float* parts, int thread) {
      float total = 0;
      for (int lane = 0; lane < kLanes; ++lane) total += parts[thread / kLanes * kLanes + lane];
      return total;
    };
    pass([&](int thread, int64_t, const float* scores) {
      float peak = -INFINITY;
      for (int i = thread % kLanes; i < p.classes; i += kLanes) peak = greater(peak, scores[i]);
      peaks[thread] = peak;
    });
    // The label's own term is left out, so that its slope needs no subtraction.
    pass([&](int thread, int64_t row, const float* scores) {
      const float peak = peak_of(thread);
      const int label = label_of(row);
      float sum = 0;
      for (int i = thread % kLanes; i < p.classes; i += kLanes) sum += i == label ? 0 : expf(scores[i] - peak);
      sums[thread] = sum;
    });
    pass([&](int thread, int64_t row, const float* scores) {
      const float peak = peak_of(thread), others = total_of(sums, thread);
      const int label = label_of(row);
      const float shifted = label < 0 ? NAN : scores[label] - peak, sum = others + expf(shifted),
                  own = expf(shifted) / sum;
      if (thread % kLanes == 0) p.log_probabilities[row] = shifted - logf(sum);
      better[thread] = tied[thread] = 0;
      for (int i = thread % kLanes; i < p.classes; i += kLanes) {
        const float probability = expf(scores[i] - peak) / sum;
        p.slopes[row * p.classes + i] = i == label ? others / sum : -probability;
        better[thread] += probability > own, tied[thread] += probability == own;
      }
    });
    pass([&](int thread, int64_t row, const float*) {
      if (thread % kLanes == 0) p.better[row] = total_of(better, thread), p.tied[row] = total_of(tied, thread);
    });
  }
};

template <class Device>
void launch(const Device& device, const LabelLoss& problem) {
  device.run(LabelLossKernel{problem}, Plan{divide_up(problem.rows, LabelLossKernel::kRows),
                                            LabelLossKernel::kPasses * kBlockThreads, 64 * problem.classes});
}

}  // namespace nnconv::NNCONV_TARGET
