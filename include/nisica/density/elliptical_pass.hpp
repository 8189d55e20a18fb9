// The E step of a mixture of elliptical densities: the sums that the M step needs. Each component's
// are in its own whitened coordinates, where they are well conditioned even in single precision.
#pragma once

#include <nisica/data/tile_loops.hpp>
#include <nisica/density/elliptical_evaluator.hpp>
#include <nisica/statistics/moments.hpp>

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

namespace nisica::detail {

/// The rows of EllipticalSums::columns. With w a sample's weight times its responsibility, u its
/// expected precision and y the whitened sample, they are Σ w, Σ w u, Σ w u y, the lower
/// triangle of Σ w u y yᵀ, and the profile's statistics.
struct SumLayout {
  static constexpr Index weight = 0;
  static constexpr Index precision = 1;
  static constexpr Index first_order = 2;
  Index second_order;
  Index statistics;

  explicit SumLayout(Index n)
      : second_order(first_order + n), statistics(second_order + n * (n + 1) / 2) {}
};

struct EllipticalSums {
  /// One column per component.
  Matrix<double> columns;
  double log_likelihood = 0;
  double total_weight = 0;

  void list_fields(FieldList& fields) { fields.add(columns, log_likelihood, total_weight); }
};

/// Adds weighted tiles to a column of EllipticalSums.
template <class Profile, RealScalar T>
class ComponentAccumulator {
public:
  using Component = typename EllipticalEvaluator<Profile, T>::Component;

  explicit ComponentAccumulator(Index n) : outputs_(n), moments_(n) {}

  void add_tile(const Component& component, Tile<T> x, double* sums) {
    const Tile<T> y = outputs_.get_tile(x.samples());
    std::array<T, tile_width> values; // first the squared distances, and then w u
    component.whitening.apply(x, values.data(), y.get_line(0));
    std::array<double, tile_width> squared_distances;
    std::array<double, tile_width> weights;
    std::copy_n(values.begin(), x.get_padded_sample_count(), squared_distances.begin());
    std::copy_n(x.get_weights(), x.get_padded_sample_count(), weights.begin());
    dispatch_simd([&]<class Target>(Target) NISICA_INLINE_CALLS {
      using B = Batch<double, Target>;
      double* const statistics = sums + SumLayout(x.rows()).statistics;
      B total = 0;
      for (Index i = 0; i < x.get_padded_sample_count(); i += B::size) {
        const B weight = B::load(weights.data() + i);
        total += weight;
        (weight * Profile::add_statistics(B::load(squared_distances.data() + i), weight,
                                          component.coefficients, statistics))
            .store(values.data() + i);
      }
      sums[SumLayout::weight] += total.sum();
    });
    moments_.add_tile(y.attach_weights(values.data()), 0);
  }

  /// Call this after a component's last tile.
  void flush(double* sums) {
    const MomentSums moments = moments_.extract_sum();
    const Index n = moments.first_order.size();
    sums[SumLayout::precision] += moments.total_weight;
    double* second_order = sums + SumLayout(n).second_order;
    for (Index j = 0; j < n; ++j) {
      sums[SumLayout::first_order + j] += moments.first_order(j);
      for (Index i = j; i < n; ++i) *second_order++ += moments.second_order(i, j);
    }
  }

private:
  TileBuffer<T> outputs_;
  MomentAccumulator<T> moments_;
};

/// Adds every tile to every component that has a part in it.
template <class Profile, RealScalar T>
class DenseAccumulator {
public:
  /// Refers to its arguments. The responsibilities are those of `blocks`, unless that is null.
  DenseAccumulator(const EllipticalEvaluator<Profile, T>& evaluator,
                   const BlockPosterior<T>* blocks, Index statistic_count)
      : evaluator_(evaluator), blocks_(blocks), posterior_(evaluator.get_component_count()),
        sums_{make_zero_matrix<double>(SumLayout(evaluator.get_row_count()).statistics +
                                           statistic_count,
                                       evaluator.get_component_count())} {
    accumulators_.reserve(static_cast<std::size_t>(evaluator.get_component_count()));
    for (Index k = 0; k < evaluator.get_component_count(); ++k)
      accumulators_.emplace_back(evaluator.get_row_count());
  }

  void add_tile(Tile<T> x, Index first) {
    if (blocks_ == nullptr) {
      evaluator_.evaluate(x, posterior_);
    } else {
      blocks_->fill_posterior(x, first, posterior_);
    }
    for (Index i = 0; i < x.samples(); ++i) {
      sums_.log_likelihood += x.get_weights()[i] * posterior_.log_densities.data()[i];
      sums_.total_weight += x.get_weights()[i];
    }
    std::array<T, tile_width> weights;
    for (Index k = 0; k < evaluator_.get_component_count(); ++k) {
      if (posterior_.compute_weights(k, x, weights.data()))
        accumulators_.data()[k].add_tile(evaluator_.get_component(k),
                                         x.attach_weights(weights.data()), &sums_.columns(0, k));
    }
  }

  EllipticalSums extract_sum() {
    for (Index k = 0; k < sums_.columns.cols(); ++k)
      accumulators_.data()[k].flush(&sums_.columns(0, k));
    return std::exchange(sums_,
                         {make_zero_matrix<double>(sums_.columns.rows(), sums_.columns.cols())});
  }

private:
  const EllipticalEvaluator<Profile, T>& evaluator_;
  const BlockPosterior<T>* blocks_;
  TilePosterior<T> posterior_;
  EllipticalSums sums_;
  std::vector<ComponentAccumulator<Profile, T>> accumulators_;
};

} // namespace nisica::detail
