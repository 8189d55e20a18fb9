// The optional members of a Contrast. The rest of the library reads them only through this file.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/core/matrix.hpp>
#include <nisica/ica/contrast/concepts.hpp>

#include <concepts>
#include <type_traits>
#include <utility>
#include <vector>

namespace nisica::detail {

/// `static constexpr bool has_slope = true`: the contrast adds to RowSums::slope.
template <class C>
concept HasSlope = requires { requires C::has_slope; };

/// `static constexpr bool switches_sign = true`: the loss is negated for rows where E ψ′ < E ψ y.
template <class C>
concept SwitchesSign = requires { requires C::switches_sign; };

/// `static constexpr bool keeps_order = true`: the result's rows are not sorted by variance.
template <class C>
concept KeepsOrder = requires { requires C::keeps_order; };

/// The base of a contrast that switches sign only in the rows for which `has_fixed_sign(row)` is
/// false.
struct PartlySignedContrast {};

/// Whether the loss of `row` is negated where E ψ′ < E ψ y.
template <class C>
bool can_switch_sign(const C& contrast, Index row) {
  if constexpr (std::derived_from<C, PartlySignedContrast>) return !contrast.has_fixed_sign(row);
  return SwitchesSign<C>;
}

/// `static constexpr bool fits_row_scales = true`: the fitted parameters absorb any change of a
/// row's scale, so each refit first normalizes the rows of W.
template <class C>
concept FitsRowScales = requires { requires C::fits_row_scales; };

/// `static constexpr bool fits_row_phases = true`: the fitted parameters absorb any rotation of a
/// complex row, so a fit does not optimize the phases. Their curvature is near zero for a nearly
/// circular density, which would take most of the steps.
template <class C>
concept FitsRowPhases = requires { requires C::fits_row_phases; };

/// `update(means, sample_count)`, in place of `update(means)`. It returns true if another update on
/// the same outputs is unnecessary.
template <class C>
concept UpdateTakesSampleCount = requires(C& contrast, Matrix<double>& means, Index sample_count) {
  { contrast.update(means, sample_count) } -> std::convertible_to<bool>;
};

/// Fits parameters, between line searches, from sums over all samples.
template <class C, class S>
concept FitsFromSums = requires(C& contrast, Tile<S> y, Matrix<double>& sums) {
  // The number of statistics per row.
  { contrast.statistics() } -> std::convertible_to<Index>;
  // Adds a tile's statistics to sums(statistic, row).
  std::as_const(contrast).gather(y, sums);
  // Improves the parameters, given the statistics' means.
  requires UpdateTakesSampleCount<C> || requires { contrast.update(sums); };
};

/// Fits parameters, between line searches, to a subsample of the outputs.
template <class C, class S>
concept FitsFromSamples = requires(C& contrast, const Matrix<S>& outputs, int threads) {
  contrast.refit(outputs, threads);
};

template <class C, class S>
concept FitsParameters = FitsFromSums<C, S> || FitsFromSamples<C, S>;

template <class C>
concept HasSubspaceSizeMethod = requires(const C& contrast) {
  { contrast.subspace_size() } -> std::integral;
};

/// `get_subspace_sizes(row_count)`: adjacent rows form subspaces of these sizes.
template <class C>
concept ListsSubspaceSizes = requires(const C& contrast, Index row_count) {
  { contrast.get_subspace_sizes(row_count) } -> std::convertible_to<std::vector<Index>>;
};

/// `subspace_size`, an integer or a method: adjacent rows form subspaces of this size.
template <class C>
concept HasSubspaceSize =
    HasSubspaceSizeMethod<C> || std::integral<std::remove_cv_t<decltype(C::subspace_size)>>;

template <class C>
concept HasSubspaces = HasSubspaceSize<C> || ListsSubspaceSizes<C>;

/// `get_coupling(i, j)`: how strongly the loss rewards correlated magnitudes in rows i and j.
template <class C>
concept HasCoupling = requires(const C& contrast, Index row) {
  { contrast.get_coupling(row, row) } -> std::convertible_to<double>;
};

template <class C>
concept HasPrepare = requires(C& contrast, Index row_count) { contrast.prepare(row_count); };

template <class C>
concept HasCuspMethod = requires(const C& contrast) {
  { contrast.has_cusp() } -> std::convertible_to<bool>;
};

template <class C, class S>
concept HasReorder = requires(C& contrast, const std::vector<Index>& order,
                              const Vector<S>& phases) { contrast.reorder(order, phases); };

/// Fails to compile if C has an optional member's name with another form, which would otherwise be
/// ignored silently.
template <class C, class S>
consteval void check_contrast_members() {
#define NISICA_CHECK_FLAG(flag)                                                                    \
  static_assert(                                                                                   \
      !requires { &C::flag; } || requires { typename std::bool_constant<C::flag>; },               \
      "a contrast's " #flag " must be a static constexpr bool")
  NISICA_CHECK_FLAG(has_slope);
  NISICA_CHECK_FLAG(switches_sign);
  NISICA_CHECK_FLAG(keeps_order);
  NISICA_CHECK_FLAG(fits_row_scales);
  NISICA_CHECK_FLAG(fits_row_phases);
#undef NISICA_CHECK_FLAG
  static_assert(
      !requires { &C::prepare; } || HasPrepare<C>,
      "a contrast's prepare must be `void prepare(Index rows)`");
  static_assert(
      !requires { &C::has_cusp; } || HasCuspMethod<C>,
      "a contrast's has_cusp must be `bool has_cusp() const`");
  static_assert(
      !requires { &C::get_coupling; } || HasCoupling<C>,
      "a contrast's get_coupling must be `double get_coupling(Index i, Index j) const`");
  static_assert(
      !requires { &C::get_subspace_sizes; } || ListsSubspaceSizes<C>,
      "a contrast's get_subspace_sizes must be `std::vector<Index> (Index rows) const`");
  static_assert(
      !requires { &C::subspace_size; } || HasSubspaceSize<C>,
      "a contrast's subspace_size must be an integer, or a const method that returns one");
  static_assert(
      !requires { &C::refit; } || FitsFromSamples<C, S>,
      "a contrast's refit must be `void refit(const Matrix<S>& outputs, int threads)`");
  static_assert(
      !requires(C& contrast, Tile<S> y, Matrix<double>& sums) { contrast.gather(y, sums); } ||
          FitsFromSums<C, S>,
      "a contrast's gather(y, sums) must be const, and needs statistics() and update(means)");
  static_assert(
      !requires { &C::reorder; } || HasReorder<C, S>,
      "a contrast's reorder must take (const std::vector<Index>&, const Vector<S>&)");
}

/// `has_cusp()`: the loss is a smoothed cusp, so its gradient is a poor measure of progress.
template <class C>
bool has_cusp(const C& contrast) {
  if constexpr (HasCuspMethod<C>) return contrast.has_cusp();
  return false;
}

inline void check_subspace_sizes(const char* function_name, const std::vector<Index>& sizes,
                                 Index row_count) {
  Index total = 0;
  for (const Index size : sizes) {
    check_argument(size > 0 && size <= row_count, function_name, ": the subspace size ", size,
                   " must be from 1 to the component count, ", row_count);
    total += size;
  }
  check_argument(total == row_count, function_name, ": the sum of the subspace sizes, ", total,
                 ", must be the component count, ", row_count);
}

/// The size of each subspace, in row order. Throws InvalidInput unless they cover the rows.
template <class C>
std::vector<Index> get_subspace_sizes(const C& contrast, Index row_count) {
  if constexpr (ListsSubspaceSizes<C>) {
    std::vector<Index> sizes = contrast.get_subspace_sizes(row_count);
    check_subspace_sizes("ica", sizes, row_count);
    return sizes;
  }
  Index size = 1;
  if constexpr (HasSubspaceSizeMethod<C>) {
    size = contrast.subspace_size();
  } else if constexpr (HasSubspaceSize<C>) {
    size = contrast.subspace_size;
  }
  check_argument(size > 0 && row_count % size == 0, "ica: the contrast's subspace_size = ", size,
                 " must be a positive divisor of the component count, ", row_count);
  return std::vector<Index>(static_cast<std::size_t>(row_count / size), size);
}

/// The symmetric matrix of `get_coupling`, which is called for i > j.
template <HasCoupling C>
Matrix<double> get_coupling_matrix(const C& contrast, Index row_count) {
  Matrix<double> coupling = make_zero_matrix<double>(row_count, row_count);
  for (Index i = 0; i < row_count; ++i) {
    for (Index j = 0; j < i; ++j) coupling(i, j) = coupling(j, i) = contrast.get_coupling(i, j);
  }
  return coupling;
}

/// `prepare(row_count)`: called once, before any pass.
template <ParameterScalar S, class C>
void prepare_contrast(C& contrast, Index row_count) {
  check_contrast_members<C, S>();
  if constexpr (HasPrepare<C>) contrast.prepare(row_count);
  if constexpr (HasSubspaces<C>) get_subspace_sizes(contrast, row_count);
}

/// `reorder(order, phases)`: output i is now phases(i) times the former output order[i].
template <class C, ParameterScalar S>
void reorder_contrast(C& contrast, const std::vector<Index>& order, const Vector<S>& phases) {
  if constexpr (HasReorder<C, S>) contrast.reorder(order, phases);
}

} // namespace nisica::detail
