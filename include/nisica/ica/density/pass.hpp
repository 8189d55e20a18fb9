// The passes of EM for a mixture of ICA models, over white data z in single precision.
#pragma once

#include <nisica/density/posterior.hpp>
#include <nisica/ica/contrast/likelihood.hpp>
#include <nisica/kernel/outer_product.hpp>
#include <nisica/kernel/tile_product.hpp>
#include <nisica/linalg/lu.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

namespace nisica::detail {

/// One ICA model during a fit. Its outputs are y = w z − offset.
template <MarginalModel M>
struct IcaComponent {
  Matrix<double> w;
  Vector<double> offset;
  Likelihood<M> likelihood = {};
  /// The running means of the marginals' statistics; empty if their bins have moved.
  Matrix<double> statistics = {};
  /// The last Newton direction, the derivative along it, and the fraction of it that was taken.
  Matrix<double> direction = {};
  double derivative = 0;
  double step_size = 1;
};

/// The components, packed for tiles. Threads may share it, each with its own Outputs.
template <MarginalModel M>
class PackedIcaModels {
public:
  /// Refers to `components`.
  explicit PackedIcaModels(const std::vector<IcaComponent<M>>& components)
      : components_(components) {
    for (const IcaComponent<M>& component : components) {
      filters_.emplace_back(component.w.data(), component.w.rows(), component.w.cols());
      log_determinants_.push_back(compute_log_jacobian(component.w));
    }
  }

  Index get_row_count() const { return components_.front().w.rows(); }
  Index get_component_count() const { return std::ssize(components_); }
  const Likelihood<M>& get_likelihood(Index k) const { return components_.data()[k].likelihood; }
  /// Of one sample, as for a Partition.
  Index get_cost() const {
    return get_component_count() * get_row_count() * (2 * get_row_count() + 150);
  }

  /// Each component's outputs for one tile.
  class Outputs {
  public:
    explicit Outputs(const PackedIcaModels& models)
        : models_(models), products_(models.filters_.begin(), models.filters_.end()) {}

    /// The result is writable, and valid until the next call with this `k`.
    Tile<float> compute_outputs(Index k, Tile<float> z) {
      const auto subtract_offset = [offset = models_.components_.data()[k].offset.data()](auto y) {
        for (Index row = 0; row < y.rows(); ++row) {
          for (Index index = 0; index < y.get_padded_sample_count(); index += y.step)
            y.store(row, index, y.load(row, index) - offset[row]);
        }
      };
      const Tile<float> y = products_.data()[k](z);
      dispatch_tiles(subtract_offset, y);
      return y;
    }

    /// Writes `log_weight` + log pₖ to `terms`, given the component's `outputs`.
    void compute_terms(Index k, Tile<float> outputs, double log_weight, float* terms) const {
      std::fill_n(terms, outputs.get_padded_sample_count(),
                  static_cast<float>(log_weight + models_.log_determinants_.data()[k]));
      for (Index row = 0; const M& model : models_.get_likelihood(k).marginals) {
        const auto add_row = [&](const auto& get_log_density) {
          const auto kernel = [=]<class Target>(Tile<float, Target> y) NISICA_INLINE_CALLS {
            for (Index index = 0; index < y.samples(); index += y.step) {
              (Batch<float, Target>::load(terms + index) +
               get_log_density(y.load(row, index), index))
                  .store(terms + index);
            }
          };
          dispatch_tiles(kernel, outputs);
        };
        if constexpr (std::same_as<M, LogSpline>) {
          const SplineRow<float> spline(outputs, row, model);
          add_row([evaluate = spline.make_evaluator()](auto y, Index index)
                      NISICA_INLINE_CALLS { return evaluate(y, index).log_density; });
        } else {
          add_row([&model](auto y, Index /*index*/)
                      NISICA_INLINE_CALLS { return NISICA_APPLY_TO_BATCH(model, log_density, y); });
        }
        ++row;
      }
    }

  private:
    const PackedIcaModels& models_;
    std::vector<TileProduct<float>> products_;
  };

private:
  const std::vector<IcaComponent<M>>& components_;
  std::vector<PackedMatrix<float>> filters_;
  std::vector<double> log_determinants_;
};

/// With r a sample's weight times a component's responsibility.
struct IcaMixtureSums {
  /// Σ r of each component.
  Vector<double> weights;
  /// Σ r y, Σ r y² and Σ r ψ², with one column per component.
  Matrix<double> outputs;
  Matrix<double> squared_outputs;
  Matrix<double> squared_scores;
  /// Σ r y ψᵀ of each component, side by side.
  Matrix<double> gradient_adjoints;
  double log_likelihood = 0;

  IcaMixtureSums(Index n, Index component_count)
      : weights(make_constant_vector(component_count, 0)),
        outputs(make_zero_matrix<double>(n, component_count)), squared_outputs(outputs),
        squared_scores(outputs), gradient_adjoints(n, n * component_count) {}

  void list_fields(FieldList& fields) {
    fields.add(weights, outputs, squared_outputs, squared_scores, gradient_adjoints,
               log_likelihood);
  }
};

/// The E step, and the sums for the filters' update.
template <MarginalModel M>
class ExpectationAccumulator {
public:
  /// Refers to its arguments, and stores each r in `responsibilities` (padded samples x
  /// components). They are those of `blocks`, unless that is null.
  ExpectationAccumulator(const PackedIcaModels<M>& models, std::span<const double> weights,
                         const BlockPosterior<float>* blocks, Matrix<float>& responsibilities)
      : models_(models), outputs_(models), weights_(weights), blocks_(blocks),
        responsibilities_(responsibilities), posterior_(std::ssize(weights)),
        sums_(models.get_row_count(), std::ssize(weights)), discarded_(models.get_row_count()) {
    for (Index k = 0; k < std::ssize(weights); ++k)
      outer_products_.emplace_back(models.get_row_count(), models.get_row_count());
  }

  void add_tile(Tile<float> z, Index first) {
    tiles_.clear();
    for (Index k = 0; blocks_ == nullptr && k < std::ssize(weights_); ++k) {
      tiles_.push_back(outputs_.compute_outputs(k, z));
      outputs_.compute_terms(k, tiles_.back(), std::log(weights_.data()[k]),
                             posterior_.get_terms(k));
    }
    if (blocks_ == nullptr) {
      posterior_.normalize(z, 0);
    } else {
      blocks_->fill_posterior(z, first, posterior_);
    }
    for (Index t = 0; t < z.samples(); ++t)
      sums_.log_likelihood += z.get_weights()[t] * posterior_.log_densities.data()[t];
    for (Index k = 0; k < std::ssize(weights_); ++k) {
      float* const r = &responsibilities_(first, k);
      if (!posterior_.compute_weights(k, z, r)) {
        std::fill_n(r, z.samples(), 0.0F);
        continue;
      }
      add_outputs(
          k,
          (tiles_.empty() ? outputs_.compute_outputs(k, z) : tiles_.data()[k]).attach_weights(r));
    }
  }

  IcaMixtureSums extract_sum() {
    const Index n = models_.get_row_count();
    for (Index k = 0; OuterProduct<float> & product : outer_products_)
      product.extract_sum(&sums_.gradient_adjoints(0, n * k++));
    return std::exchange(sums_, IcaMixtureSums(n, std::ssize(weights_)));
  }

private:
  /// Adds each row's Σ r value² to `squares`, and Σ r value to `totals`, unless that is null. The
  /// values are clipped at ±`limit`.
  static void add_powers(Tile<float> values, double limit, double* totals, double* squares) {
    const auto add_rows = [=]<class Target>(Tile<float, Target> y) {
      for (Index row = 0; row < y.rows(); ++row) {
        Batch<float, Target> total = 0;
        Batch<float, Target> square = 0;
        for (Index index = 0; index < y.samples(); index += y.step) {
          const auto value = at_least(at_most(y.load(row, index), limit), -limit);
          total += y.weight(index) * value;
          square += y.weight(index) * norm(value);
        }
        if (totals != nullptr) totals[row] += total.sum();
        squares[row] += square.sum();
      }
    };
    dispatch_tiles(add_rows, values);
  }

  void add_outputs(Index k, Tile<float> y) {
    sums_.weights(k) += std::accumulate(y.get_weights(), y.get_weights() + y.samples(), 0.0);
    // In deviations. An outlier that set the scale would leave the others below a marginal's
    // resolution.
    constexpr double max_output = 30;
    add_powers(y, max_output, &sums_.outputs(0, k), &sums_.squared_outputs(0, k));
    outer_products_.data()[k].pack_operand(y);
    models_.get_likelihood(k).template evaluate<score_only>(y, discarded_);
    add_powers(y, infinity, nullptr, &sums_.squared_scores(0, k));
    apply_weights(y, y);
    outer_products_.data()[k].accumulate(y);
  }

  const PackedIcaModels<M>& models_;
  typename PackedIcaModels<M>::Outputs outputs_;
  std::span<const double> weights_;
  const BlockPosterior<float>* blocks_;
  Matrix<float>& responsibilities_;
  TilePosterior<float> posterior_;
  IcaMixtureSums sums_;
  RowSums discarded_;
  std::vector<OuterProduct<float>> outer_products_;
  std::vector<Tile<float>> tiles_;
};

/// Sums the statistics of each component's marginals, under stored responsibilities.
template <MarginalModel M>
class MarginalStatisticsAccumulator {
public:
  MarginalStatisticsAccumulator(const PackedIcaModels<M>& models,
                                const Matrix<float>& responsibilities)
      : models_(models), outputs_(models), responsibilities_(responsibilities),
        sums_(static_cast<std::size_t>(models.get_component_count()),
              make_zero_matrix<double>(models.get_likelihood(0).statistics(),
                                       models.get_row_count())) {}

  void add_tile(Tile<float> z, Index first) {
    for (Index k = 0; k < models_.get_component_count(); ++k) {
      const float* const r = &responsibilities_(first, k);
      if (std::any_of(r, r + z.samples(), [](float weight) { return weight > 0; }))
        models_.get_likelihood(k).gather(outputs_.compute_outputs(k, z).attach_weights(r),
                                         sums_.data()[k]);
    }
  }

  /// The components' sums, side by side.
  Matrix<double> extract_sum() {
    Matrix<double> result(sums_.front().rows(), sums_.front().cols() * std::ssize(sums_));
    for (double* destination = result.data(); Matrix<double> & sums : sums_) {
      destination = std::copy_n(sums.data(), sums.size(), destination);
      std::fill_n(sums.data(), sums.size(), 0.0);
    }
    return result;
  }

private:
  const PackedIcaModels<M>& models_;
  typename PackedIcaModels<M>::Outputs outputs_;
  const Matrix<float>& responsibilities_;
  std::vector<Matrix<double>> sums_;
};

} // namespace nisica::detail
