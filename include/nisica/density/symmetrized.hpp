// A density of square patches that is invariant under their flips and rotations.
#pragma once

#include <nisica/density/mixture.hpp>
#include <nisica/density/patch_symmetries.hpp>

#include <cmath>
#include <cstdint>
#include <utility>

namespace nisica {
namespace detail {

template <class D>
concept EllipticalMixture = std::same_as<D, Mixture<typename D::ComponentType>> &&
                            RadialProfile<typename ProfileOf<typename D::ComponentType>::type>;

} // namespace detail

/// p(x) = ⅛ Σ p_base(g x), over the eight flips and rotations g of a patch, which preserve volume.
/// A patch is stored channel by channel and row by row, either whole or as center_patches gives it.
template <Density<double> Base>
class Symmetrized {
public:
  using Scalar = double;

  /// `patch_size` is the side length in pixels. Throws InvalidInput if it is not in [2, 90], or
  /// does not match the dimensions of `base`.
  Symmetrized(Base base, Index patch_size) : base_(std::move(base)), patch_size_(patch_size) {
    detail::check_patch_size("Symmetrized", patch_size);
    if constexpr (detail::DensityTraits<Base>::has_dimensions)
      detail::check_patch_dimensions("Symmetrized", dimensions(), patch_size);
  }

  /// Maximizes the likelihood of the average, by EM with each sample's g as a hidden variable. The
  /// components then need not learn each other's flips and rotations. An iteration takes about six
  /// times as long as one of Mixture::fit. Throws as that and the constructor do.
  template <detail::RealData X>
    requires detail::EllipticalMixture<Base>
  static Symmetrized fit(const X& x, Index patch_size, const MixtureOptions& options) {
    detail::check_patch_size("Symmetrized::fit", patch_size);
    return {Base::run_fit("Symmetrized::fit", x, std::nullopt, options, nullptr, patch_size),
            patch_size};
  }

  /// Returns the same fit, started from this density. Throws as Mixture::refit does.
  template <detail::RealData X>
    requires detail::EllipticalMixture<Base>
  Symmetrized refit(const X& x, const MixtureOptions& options = {}) const {
    return {Base::run_fit("Symmetrized::refit", x, std::nullopt, options, &base_, patch_size_),
            patch_size_};
  }

  const Base& get_base() const& { return base_; }
  Base get_base() const&& { return base_; }
  Index get_patch_size() const { return patch_size_; }

  Index dimensions() const
    requires detail::DensityTraits<Base>::has_dimensions
  {
    return base_.dimensions();
  }

  Index parameter_count() const
    requires detail::DensityTraits<Base>::has_parameter_count
  {
    return base_.parameter_count();
  }

  /// Returns log p of each column of `x` (n x N), in nats. Throws InvalidInput for another row
  /// count or a non-finite value.
  template <detail::RealData X>
  Vector<double> log_density(const X& x, ThreadCount threads = {}) const {
    const detail::ExecutionContext context("Symmetrized::log_density", threads.value());
    const detail::Symmetries symmetries =
        detail::make_patch_symmetries(context.get_function_name(), x.rows(), patch_size_);
    const auto evaluate_block = [&](const Matrix<double>& block) {
      Vector<double> totals = detail::evaluate_log_density(base_, block, threads);
      for (const Matrix<double>& symmetry : symmetries) {
        detail::add_logarithms(
            totals, detail::evaluate_log_density(base_, detail::multiply_matrices(symmetry, block),
                                                 threads));
      }
      for (double& total : totals) total -= std::log(8.0);
      return totals;
    };
    return detail::map_column_blocks(context, detail::AnySource(x), evaluate_block);
  }

  /// Returns n x `count` samples, determined by `seed`. Throws InvalidInput if `count` is negative.
  Matrix<double> sample(Index count, std::int64_t seed = 0, ThreadCount threads = {}) const
    requires SampleableDensity<Base>
  {
    Matrix<double> x = detail::sample_density(base_, count, seed, threads);
    const detail::Symmetries symmetries =
        detail::make_patch_symmetries("Symmetrized::sample", x.rows(), patch_size_);
    Random random(seed, -2); // Mixture::sample uses the stream −1
    detail::Clusters groups(8);
    for (Index j = 0; j < count; ++j) groups.data()[random.below(8)].push_back(j);
    for (std::size_t g = 0; g < symmetries.size(); ++g) {
      const Matrix<double> images =
          detail::multiply_matrices(symmetries[g], detail::select_columns(x, groups[g]));
      for (Index j = 0; const Index column : groups[g]) x.col(column) = images.col(j++);
    }
    return x;
  }

private:
  Base base_;
  Index patch_size_;
};

} // namespace nisica
