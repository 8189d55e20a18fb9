// The data as the solvers read it: white, in tiles, at a choice of cost and precision.
#pragma once

#include <nisica/core/function.hpp>
#include <nisica/data/any_source.hpp>
#include <nisica/data/context.hpp>
#include <nisica/data/subsample.hpp>
#include <nisica/data/tile_cache.hpp>
#include <nisica/data/tile_loops.hpp>
#include <nisica/ica/data/pass_selector.hpp>
#include <nisica/transform/whitener.hpp>

#include <atomic>
#include <cmath>
#include <cstdint>
#include <utility>

namespace nisica::detail {

/// A handle to immutable data: copies are cheap, and several threads may use them at once.
template <ParameterScalar S>
class WhitenedData {
  using Input = PassConfiguration::Input;
  using Single = SinglePrecision<S>;

public:
  NISICA_COLD WhitenedData(ExecutionContext context, AnySource<S> source, Whitener<S> whitener,
                           std::int64_t seed)
      : context_(std::move(context)), source_(std::move(source)),
        whitener_(make_shared_object<const Whitener<S>>(std::move(whitener))), seed_(seed),
        passes_{whitener_->get_component_count(),
                whitener_->channels.sample_count,
                context_.get_rank_count(),
                source_.is_single_precision(),
                whitener_->compute_error_amplification(),
                source_.is_weighted()} {}

  /// Stores the white data in single precision: all of it if it is in memory, and otherwise a
  /// subsample of up to 64 MiB per rank, unless it is weighted.
  NISICA_COLD void fill_cache() {
    constexpr Index max_cache_bytes = Index{64} << 20;
    const Index bytes = count_on_all_ranks(context_, source_.cols()) / passes_.rank_count *
                        get_component_count() * Index{sizeof(Single)};
    const bool is_in_memory = count_on_all_ranks(context_, source_.is_in_memory() ? 0 : 1) == 0;
    const Index stride = is_in_memory ? 1 : ceil_divide(bytes, max_cache_bytes);
    if (stride > 1 && passes_.is_weighted) return;
    passes_.has_cache = true;
    passes_.cache_stride = stride;
    if constexpr (RealScalar<S>) {
      if (can_whiten_in_single_precision()) {
        Matrix<S> rounded = whitener_->whitening;
        for (double& entry : get_reals(rounded)) entry = static_cast<float>(entry);
        store_white_tiles<Single>(rounded);
        // The inverse of I + E, for a tiny E.
        cache_correction_ = make_shared_object<const Matrix<S>>(
            add_to_diagonal(scale_matrix(multiply_matrices(rounded, whitener_->coloring), -1), 2));
        return;
      }
    }
    store_white_tiles<S>(whitener_->whitening);
  }

  const ExecutionContext& get_context() const { return context_; }
  const AnySource<S>& get_source() const { return source_; }
  const Whitener<S>& get_whitener() const { return *whitener_; }
  const PassSelector& get_passes() const { return passes_; }
  std::int64_t get_seed() const { return seed_; }
  Index get_component_count() const { return passes_.component_count; }
  /// Over all ranks. For weighted data, SampleWeights::effective_count.
  Index get_sample_count() const { return passes_.sample_count; }

  /// The same data for another fit, with its own context and a pass count of zero.
  WhitenedData share_with(ExecutionContext context) const {
    WhitenedData copy = *this;
    copy.context_ = std::move(context);
    copy.read_sample_count_ = make_shared_object<std::atomic<Index>>(0);
    return copy;
  }

  /// The outputs of the orthonormal `rows`, as white data whose passes count with these.
  NISICA_COLD WhitenedData restrict_to_rows(const Matrix<S>& rows) const {
    Whitener<S> whitener = *whitener_;
    whitener.restrict_to_axes(compute_adjoint(rows), rows.rows());
    WhitenedData restricted(context_, source_, std::move(whitener), seed_);
    restricted.share_pass_count(*this);
    restricted.fill_cache();
    return restricted;
  }

  /// From now on, passes over this data and over `other` have one count.
  void share_pass_count(const WhitenedData& other) {
    read_sample_count_ = other.read_sample_count_;
  }
  void count_read_samples(Index sample_count) const { *read_sample_count_ += sample_count; }

  /// The samples that all passes have read so far, divided by the sample count.
  double get_pass_count() const {
    return static_cast<double>(*read_sample_count_) / static_cast<double>(get_sample_count());
  }

  /// Returns `function(x)`, where x is the TileSource of `pass`, in that pass's precision.
  template <class Function>
  auto visit_inputs(PassConfiguration pass, const Function& function) const {
    if (pass.input == Input::source_in_double_precision)
      return function(subsample_tiles(get_centered_tiles<S>(), pass.stride, seed_));
    return function(subsample_tiles(pass.input == Input::cache
                                        ? attach_weights(cache_.get_tiles(), source_.get_access())
                                        : get_centered_tiles<Single>(),
                                    pass.stride, seed_));
  }

  /// The matrix that gives w z from the inputs of `pass`.
  [[gnu::noinline]] Matrix<S> include_whitening(const Matrix<S>& w, PassConfiguration pass) const {
    const Matrix<S>* const whitening = find_whitening(pass);
    return whitening != nullptr ? multiply_matrices(w, *whitening) : w;
  }

  /// Maps each column of `x` from the inputs of `pass` to z.
  Matrix<S> whiten_inputs(const Matrix<S>& x, PassConfiguration pass) const {
    const Matrix<S>* const whitening = find_whitening(pass);
    return whitening != nullptr ? multiply_matrices(*whitening, x) : x;
  }

  /// Returns `function(y)`, where y is a TileSource of either precision that holds w z.
  template <class Function>
  auto visit_outputs(const Matrix<S>& w, PassConfiguration pass, const Function& function) const {
    const Matrix<S> filters = include_whitening(w, pass);
    return visit_inputs(pass, [&]<class T>(const TileSource<T>& x) {
      return function(multiply_tiles(filters, x, pass.arithmetic));
    });
  }

  /// w z, rounded to single precision, which is enough for any statistic of the outputs.
  [[gnu::noinline]] TileSource<Single> get_rounded_outputs(const Matrix<S>& w,
                                                           PassConfiguration pass) const {
    return visit_outputs(w, pass, []<class T>(const TileSource<T>& y) {
      if constexpr (std::same_as<T, Single>) {
        return y;
      } else {
        return round_tiles(y);
      }
    });
  }

  /// `reduce_tiles` of the rounded outputs. `cost` is the accumulator's per sample and row, as for
  /// a Partition.
  template <class MakeAccumulator>
  auto reduce_outputs(const Matrix<S>& w, PassConfiguration pass, Index cost,
                      const MakeAccumulator& make_accumulator) const {
    auto reduction =
        reduce_tiles(context_, get_rounded_outputs(w, pass), cost * w.rows(), make_accumulator);
    count_read_samples(reduction.sample_count);
    return reduction;
  }

  /// w z for all samples, in double precision whatever the data's.
  TileSource<S> get_exact_outputs(const Matrix<S>& w) const {
    return multiply_tiles(include_whitening(w, {}), get_centered_tiles<S>());
  }

  /// w z for at most `max_count` seeded samples, the same on every rank.
  [[gnu::noinline]] Matrix<S> sample_outputs(const Matrix<S>& w, Index max_count) const {
    const Matrix<S> samples = draw_subsample(context_, source_, max_count, seed_);
    return whitener_->compute_outputs(context_, w, AnySource(samples));
  }

private:
  /// Null if the inputs of `pass` are white.
  const Matrix<S>* find_whitening(PassConfiguration pass) const {
    return pass.input == Input::cache ? cache_correction_.get() : &whitener_->whitening;
  }

  /// The product's rounding errors are random, so their effect on a gradient falls as 1/√N. With
  /// few components, the correction costs more than double precision does.
  bool can_whiten_in_single_precision() const {
    constexpr Index min_component_count = 16;
    constexpr double max_gradient_error = 8; // in units of a float's epsilon, so about 1e-6
    return source_.is_single_precision() && get_component_count() >= min_component_count &&
           passes_.error_amplification < max_gradient_error * std::sqrt(get_sample_count());
  }

  template <DataScalar T>
  void store_white_tiles(const Matrix<S>& whitening) {
    cache_ = {context_, subsample_tiles(multiply_tiles(whitening, get_centered_tiles<T>()),
                                        static_cast<double>(passes_.cache_stride), seed_)};
  }

  template <DataScalar T>
  TileSource<T> get_centered_tiles() const {
    return source_.template get_tiles<T>(whitener_->channels.mean, whitener_->channels.scale);
  }

  ExecutionContext context_;
  AnySource<S> source_;
  SharedPointer<const Whitener<S>> whitener_;
  std::int64_t seed_;
  PassSelector passes_;
  TileCache<S> cache_;
  /// Undoes the rounding of the whitening matrix that filled the cache; null if there was none.
  SharedPointer<const Matrix<S>> cache_correction_;
  SharedPointer<std::atomic<Index>> read_sample_count_ = make_shared_object<std::atomic<Index>>(0);
};

} // namespace nisica::detail
