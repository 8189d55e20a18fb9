// Any Contrast behind one indirect call per tile. The driver is compiled once for all contrasts,
// and each contrast compiles only its own formulas.
#pragma once

#include <nisica/core/matrix.hpp>
#include <nisica/ica/contrast/adaptive.hpp>
#include <nisica/ica/contrast/concepts.hpp>
#include <nisica/ica/contrast/traits.hpp>
#include <nisica/ica/objective/any_objective.hpp>
#include <nisica/ica/search/row_order.hpp>

#include <any>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

namespace nisica::detail {

/// The part of a contrast that a pass needs.
template <ParameterScalar S>
class AnyLoss {
public:
  virtual ~AnyLoss() = default;
  /// Whether `evaluate` adds to RowSums::slope.
  virtual bool has_slope() const = 0;
  /// Overwrites `y` with the score. With `is_score_only`, the caller discards `sums`.
  virtual void evaluate(Tile<S> y, RowSums& sums, bool is_score_only) const = 0;
  virtual void evaluate(Tile<SinglePrecision<S>> y, RowSums& sums, bool is_score_only) const = 0;
};

template <ParameterScalar S, class C, class Interface = AnyLoss<S>>
class LossAdapter : public Interface {
public:
  C contrast;

  explicit LossAdapter(C loss) : contrast(std::move(loss)) {}

  bool has_slope() const final { return HasSlope<C>; }

  void evaluate(Tile<S> y, RowSums& sums, bool is_score_only) const final {
    evaluate_tile(y, sums, is_score_only);
  }

  void evaluate(Tile<SinglePrecision<S>> y, RowSums& sums, bool is_score_only) const final {
    evaluate_tile(y, sums, is_score_only);
  }

private:
  /// Only a contrast without slopes has its score evaluated often enough to compile it separately.
  template <DataScalar T>
  void evaluate_tile(Tile<T> y, RowSums& sums, [[maybe_unused]] bool is_score_only) const {
    if constexpr (!HasSlope<C>) {
      if (is_score_only) return static_cast<void>(contrast.template evaluate<score_only>(y, sums));
    }
    contrast.template evaluate<Wanted{.slope = HasSlope<C>}>(y, sums);
  }
};

/// What traits.hpp finds in a contrast's type.
struct ContrastProperties {
  /// It is the default contrast, which the fit adapts to the sources.
  bool is_adaptive = false;
  bool switches_sign = false;
  bool keeps_order = false;
  bool fits_parameters = false;
  bool fits_from_sums = false;
  bool fits_row_scales = false;
  bool fits_row_phases = false;
  /// It has subspaces or a coupling, so the order of the rows matters.
  bool couples_rows = false;
  bool is_optimized_build = true;
};

template <ParameterScalar S>
class AnyContrast : public AnyLoss<S> {
public:
  virtual std::unique_ptr<AnyContrast> clone() const = 0;
  virtual ContrastProperties get_properties() const = 0;

  // These have the meaning of the functions in traits.hpp.
  virtual void prepare(Index row_count) = 0;
  virtual bool can_switch_sign(Index row) const = 0;
  virtual bool has_cusp() const = 0;
  virtual std::vector<Index> get_subspace_sizes(Index row_count) const = 0;

  /// The weight of Noncircular's term in E y², or 0.
  virtual double get_noncircularity() const = 0;
  /// An order of the outputs of `w` in which coupled rows have correlated magnitudes.
  virtual std::vector<Index> order_rows(const AnyObjective<S>& objective, const Matrix<S>& w,
                                        std::int64_t seed) const = 0;
  /// Fits the parameters to the outputs of `w`. A fit from sums takes up to `update_count` passes.
  virtual void refit(const AnyObjective<S>& objective, const Matrix<S>& w, int update_count) = 0;
  /// A copy of the contrast, for the outputs phases(i) · y(order[i]).
  virtual std::any reorder(const std::vector<Index>& order, const Vector<S>& phases) const = 0;
};

// Not inline, since the value differs between source files.
#ifdef __OPTIMIZE__
constexpr bool is_optimized_build = true;
#else
constexpr bool is_optimized_build = false;
#endif

template <ParameterScalar S, Contrast<S> C>
class ContrastAdapter final : public LossAdapter<S, C, AnyContrast<S>> {
public:
  using LossAdapter<S, C, AnyContrast<S>>::LossAdapter;
  using LossAdapter<S, C, AnyContrast<S>>::contrast;

  std::unique_ptr<AnyContrast<S>> clone() const override {
    return std::unique_ptr<AnyContrast<S>>(new ContrastAdapter(contrast));
  }

  ContrastProperties get_properties() const override {
    return {.is_adaptive = std::same_as<C, BasicAdaptive<S>>,
            .switches_sign = SwitchesSign<C>,
            .keeps_order = KeepsOrder<C>,
            .fits_parameters = FitsParameters<C, S>,
            .fits_from_sums = FitsFromSums<C, S>,
            .fits_row_scales = FitsRowScales<C>,
            .fits_row_phases = FitsRowPhases<C>,
            .couples_rows = HasSubspaces<C> || HasCoupling<C>,
            .is_optimized_build = is_optimized_build};
  }

  void prepare(Index row_count) override { prepare_contrast<S>(contrast, row_count); }
  bool can_switch_sign(Index row) const override { return detail::can_switch_sign(contrast, row); }
  bool has_cusp() const override { return detail::has_cusp(contrast); }

  std::vector<Index> get_subspace_sizes(Index row_count) const override {
    return detail::get_subspace_sizes(contrast, row_count);
  }

  double get_noncircularity() const override {
    if constexpr (std::derived_from<C, Noncircular> || std::same_as<C, BasicAdaptive<S>>)
      return contrast.noncircularity;
    return 0;
  }

  std::vector<Index> order_rows([[maybe_unused]] const AnyObjective<S>& objective,
                                const Matrix<S>& w,
                                [[maybe_unused]] std::int64_t seed) const override {
    std::vector<Index> order = list_indices(w.rows());
    if constexpr (HasSubspaces<C>) {
      if (const std::vector<Index> sizes = get_subspace_sizes(w.rows());
          std::ssize(sizes) < w.rows())
        order = group_rows_by_energy(objective.sample_outputs(w), sizes);
    }
    if constexpr (HasCoupling<C>) {
      order = arrange_coupled_rows(objective.sample_outputs(w), std::move(order),
                                   get_coupling_matrix(contrast, w.rows()), seed);
    }
    return order;
  }

  void refit([[maybe_unused]] const AnyObjective<S>& objective, [[maybe_unused]] const Matrix<S>& w,
             [[maybe_unused]] int update_count) override {
    if constexpr (FitsFromSums<C, S>) {
      const auto gather = [this](auto y, Matrix<double>& sums) {
        std::as_const(contrast).gather(y, sums);
      };
      for (int update = 0; update < update_count; ++update) {
        StatisticMeans statistics = compute_statistic_means<S>(
            objective, w, {static_cast<Index>(contrast.statistics()), gather, gather});
        if constexpr (UpdateTakesSampleCount<C>) {
          if (contrast.update(statistics.means, statistics.sample_count)) break;
        } else {
          contrast.update(statistics.means);
        }
      }
    } else if constexpr (FitsFromSamples<C, S>) {
      contrast.refit(objective.sample_outputs(w), objective.get_threads());
    }
  }

  std::any reorder(const std::vector<Index>& order, const Vector<S>& phases) const override {
    C reordered = contrast;
    reorder_contrast(reordered, order, phases);
    return reordered;
  }
};

template <ParameterScalar S, class C>
[[gnu::noinline]] std::unique_ptr<AnyContrast<S>> make_any_contrast(const C& contrast) {
  return std::unique_ptr<AnyContrast<S>>(new ContrastAdapter<S, C>(contrast));
}

NISICA_PRECOMPILE_REAL(make_any_contrast<double, Adaptive>);
NISICA_PRECOMPILE_COMPLEX(make_any_contrast<Complex, ComplexAdaptive>);

} // namespace nisica::detail
