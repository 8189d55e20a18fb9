// A source model and an update rule, as one step of a schedule.
#pragma once

#include <nisica/iva/source_models.hpp>
#include <nisica/iva/updates.hpp>

#include <functional>
#include <span>
#include <utility>

namespace nisica {
namespace detail {
class IvaSolver;
} // namespace detail

struct IvaStageOptions {
  int iteration_count = 50;
  /// Before the first iteration, swap ranges of bins between outputs where that makes their
  /// envelopes agree. No model's loss guides this, so it may raise the value.
  bool aligns_bands = false;
  /// The filters also read up to this many earlier frames, at most 4, and so cancel reverberation
  /// that outlasts a frame. They read fewer if a recording is too short for that, or has many
  /// sources.
  Index tap_count = 0;
};

/// Both parts are compiled for their own types, and cost one indirect call per source or batch of
/// bins in each iteration.
class IvaStage {
public:
  template <SourceModel M, UnmixingUpdate U>
  IvaStage(M model, U rule, IvaStageOptions options = {})
      : compute_weights_([model = std::move(model)](const Spectrogram& powers,
                                                    Random& random) mutable -> double {
          return model.compute_weights(powers, random);
        }),
        update_unmixing_(
            [rule = std::move(rule)](BinMatrix& w, std::span<const BinMatrix> covariances) {
              rule.update(w, covariances);
            }),
        options_(options) {}

  const IvaStageOptions& get_options() const { return options_; }

private:
  friend detail::IvaSolver;

  std::function<double(const Spectrogram&, Random&)> compute_weights_;
  std::function<void(BinMatrix&, std::span<const BinMatrix>)> update_unmixing_;
  IvaStageOptions options_;
};

} // namespace nisica
