// Runs a chain on the CPU. The build compiles this once for each NNCONV_TARGET.
//
// With images enough, each thread takes a few at a time through all the stages, in its own cache. With fewer, the
// threads share each stage. An element's arithmetic is the same either way, so no result depends on the batch.
#include <atomic>
#include <thread>

#include "chain/copies.h"
#include "chain/products.h"
#include "chain/windows.h"
#include "cpu/tasks.h"

namespace nnconv::NNCONV_TARGET {
namespace {

constexpr int64_t kTileImages = 6;             // They fill a tile of `multiply` with any one position.
constexpr int64_t kNearFloats = 64 << 10;      // This fits the second-level cache,
constexpr int64_t kFarFloats = 2 << 20;        // and this a core's share of the third.
constexpr int64_t kOwnShare = 1 << 17;         // A cost at which the executor joins no tasks.
constexpr int64_t kLeastThreadCost = 1 << 15;  // For less, calling in another thread does not pay,
constexpr int64_t kLeastSharedCost = 1 << 11;  // nor, for less than this, giving it a share of a stage.
constexpr int kMostSharers = 64;
constexpr int kSpins = 1 << 14;

bool is_product(const Stage& stage) {
  return stage.kind == StageKind::kConv || stage.kind == StageKind::kLocal || stage.kind == StageKind::kSignConv;
}

int64_t scratch_for(const Stage& stage) {
  if (stage.kind == StageKind::kChannelNorm) return channel_norm_scratch(stage);
  return is_product(stage) ? Products::scratch(stage) : window_scratch(stage);
}

NNCONV_NOINLINE void run_part(const Part& part) {
  switch (part.stage.kind) {
    case StageKind::kImport:
      return import_images(part);
    case StageKind::kExport:
      return export_images(part);
    case StageKind::kGather:
      return gather_pieces(part);
    case StageKind::kConv:
    case StageKind::kLocal:
    case StageKind::kSignConv:
      return Products(part).run();
    case StageKind::kSigns:
      return pack_signs(part);
    case StageKind::kDepthwise:
      return reduce_windows(part, Weighted{{}, part.weights()});
    case StageKind::kMaxPool:
      return reduce_windows(part, Largest{});
    case StageKind::kSumPool:
      return reduce_windows(part, Summed{});
    case StageKind::kChannelNorm:
      return normalise_channels(part);
    case StageKind::kPixelNorm:
      return reduce_windows(part, Normalised{{}, Response(part.stage.norm), part.x.data});
    case StageKind::kSoftmax:
      return take_softmax(part);
  }
}

Range share(Range all, int64_t index, int64_t shares, int64_t unit = 1) {
  const int64_t units = divide_up(all.end, unit);
  return {units * index / shares * unit, lesser(units * (index + 1) / shares * unit, all.end)};
}

// The threads split the rows or, where the weights outweigh both the images and the cache, the filters.
struct Split {
  bool by_filters;
  int shares;

  Split(const Part& whole, int64_t threads) {
    const Stage& stage = whole.stage;
    const ConvGeometry& g = stage.geometry;
    const int64_t wanted = lesser(threads, whole.images * stage.cost / kLeastSharedCost);
    const bool is_heavy = g.filters * g.taps() > whole.images * g.pixels() && stage.maps() * g.depth() > kNearFloats;
    by_filters = is_product(stage) && stage.kind != StageKind::kLocal &&
                 (whole.rows.end == 1 || (is_heavy && whole.blocks.end >= 2 * wanted));
    const int64_t most = by_filters ? divide_up(whole.blocks.end, 2) : whole.rows.end;
    shares = static_cast<int>(greater<int64_t>(lesser(wanted, most), 1));
  }

  Part part(Part whole, int index) const {
    if (by_filters) whole.blocks = share(whole.blocks, index, shares, 2);
    if (!by_filters) whole.rows = share(whole.rows, index, shares);
    return whole;
  }
};

// A count that only grows, on a cache line of its own.
class alignas(64) Progress {
 public:
  int add() { return count_++; }
  void set(int count) { count_.store(count, std::memory_order_release); }

  // Whether this call is the one that takes it so far.
  bool claim(int count) {
    int seen = count_;
    while (seen < count && !count_.compare_exchange_weak(seen, count)) continue;
    return seen < count;
  }

  void await(int count) const {
    for (int spins = 0; count_ < count; spins += spins < kSpins) {
      if (spins == kSpins) std::this_thread::yield();
    }
  }

 private:
  std::atomic<int> count_{0};
};

// The first thread to turn up leads. Each other one takes the same share of every stage, so that it finds its rows in
// its own cache. The leader does the shares that nobody has claimed, so it does not matter how many threads turn up.
void run_together(const Executor& executor, const Turn& turn, int64_t threads, float* scratch, int64_t scratch_floats) {
  Progress arrived, opened, helped, claims[kMostSharers];
  run_tasks(executor, {threads, 0, kOwnShare}, [&](int64_t, float*) {
    const int own = arrived.add();
    for (int index = 0, expected = 0; index < turn.chain.count; ++index) {
      const Part whole(turn, turn.chain.stages[index], scratch + own * scratch_floats);
      const Split split(whole, threads);
      if (own >= split.shares) continue;
      if (own > 0) {
        opened.await(index + 1);
        if (claims[own].claim(index + 1)) run_part(split.part(whole, own)), helped.add();
      } else if (split.shares == 1) {
        run_part(whole);
      } else {
        opened.set(index + 1);
        for (int i = 0; i < split.shares; ++i) {
          i == 0 || claims[i].claim(index + 1) ? run_part(split.part(whole, i)) : void(++expected);
        }
        helped.await(expected);
      }
    }
  });
}

// Whole tiles, and as many as the cache holds or as make up for reading the weights again.
int64_t images_in_turn(const Chain& chain) {
  const int64_t floats = chain.memory_floats + chain.input_floats;
  const int64_t tiles = greater<int64_t>(greater(kNearFloats, chain.constant_count / 4) / floats / kTileImages, 1);
  return lesser(lesser<int64_t>(tiles * kTileImages, kPixelsAtOnce), divide_up(kFarFloats, floats));
}

}  // namespace

void run_on_cpu(const Executor& executor, const Chain& chain) {
  int64_t scratch = 0, cost = 0;
  for (const Stage* stage = chain.stages; stage != chain.stages + chain.count; ++stage) {
    scratch = greater(scratch, skewed(scratch_for(*stage)));
    cost += stage->cost;
  }
  const int64_t most = images_in_turn(chain);
  const int64_t threads =
      lesser<int64_t>(chain.threads, 1 + chain.batch * lesser(cost, int64_t{1} << 24) / kLeastThreadCost);
  if (chain.batch < threads) {
    const int64_t capacity = lesser(most, chain.batch), sharers = lesser<int64_t>(threads, kMostSharers);
    float* memory = executor.workspace(capacity * chain.memory_floats + sharers * scratch);
    for (int64_t first = 0; first < chain.batch; first += most) {
      const Turn turn{chain, {first, lesser(first + most, chain.batch)}, memory, capacity};
      run_together(executor, turn, sharers, memory + capacity * chain.memory_floats, scratch);
    }
    return;
  }
  const int64_t turns = lesser(divide_up(divide_up(chain.batch, most), threads) * threads, chain.batch);
  const int64_t capacity = divide_up(chain.batch, turns), own = capacity * chain.memory_floats + scratch;
  float* memory = executor.workspace(threads * own);
  std::atomic<int64_t> next{0};
  run_tasks(executor, {threads, 0, kOwnShare}, [&](int64_t thread, float*) {
    for (int64_t index = next++; index < turns; index = next++) {
      const Turn turn{chain, share({0, chain.batch}, index, turns), memory + thread * own, capacity};
      for (int i = 0; i < chain.count; ++i) run_part(Part(turn, chain.stages[i], turn.memory + own - scratch));
    }
  });
}

}  // namespace nnconv::NNCONV_TARGET
