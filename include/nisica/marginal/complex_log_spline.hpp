// A learned density of any shape on the complex plane, and its estimator.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/core/linkage.hpp>
#include <nisica/core/random.hpp>
#include <nisica/marginal/concepts.hpp>
#include <nisica/marginal/planar/frame.hpp>
#include <nisica/marginal/planar/radial_spline.hpp>
#include <nisica/marginal/planar/surface.hpp>
#include <nisica/statistics/samples.hpp>

#include <array>
#include <cmath>
#include <complex>
#include <span>

namespace nisica {

struct ComplexLogSplineEstimator;

namespace detail {
template <class Model>
struct ModelCodec;
} // namespace detail

/// log p(y) is a spline in the radius of an ellipse, plus a bicubic spline on the plane if the
/// samples call for one. So modulus and phase may depend on each other: p may be a constellation, a
/// ring, skewed, heavy-tailed or nearly real. It is normalized on the whole plane, with power-law
/// tails beyond the range of the data. Ties become peaks of finite width.
class ComplexLogSpline {
public:
  using Value = Complex;
  using Estimator = ComplexLogSplineEstimator;

  /// Approximately the circular Gaussian of unit variance.
  NISICA_LAZY_DECLARATION ComplexLogSpline();

  /// Returns the fit of a default ComplexLogSplineEstimator; see ComplexLogSplineEstimator::fit.
  NISICA_LAZY static ComplexLogSpline fit(const Samples<Complex>& samples);

  template <ComplexNumber Z>
  NISICA_INLINE PartOf<Z> log_density(Z y) const {
    return evaluate(y).log_density;
  }

  /// ψ(y) = −∂ log p / ∂ Re y − i ∂ log p / ∂ Im y.
  template <ComplexNumber Z>
  NISICA_INLINE Z score(Z y) const {
    return evaluate(y).score;
  }

  /// For the library's loops over tiles: both of those, and the score's derivatives.
  template <ComplexNumber Z>
  NISICA_INLINE detail::ComplexDerivatives<Z> evaluate(Z y) const {
    const Z v = frame_.standardize(y);
    return frame_.pull_back<Z>(
        add_correction(v, radial_.density.evaluate(v.real() * v.real() + v.imag() * v.imag())));
  }

  NISICA_FUNCTION Complex sample(Random& random) const;
  /// −E log p, in nats.
  double entropy() const { return entropy_; }
  /// E |ψ|², the sum of the Fisher informations for the real and the imaginary location.
  double fisher_information() const { return fisher_information_; }
  /// The effective number of fitted parameters, rounded.
  Index parameter_count() const { return std::lround(degrees_of_freedom_); }
  /// Whether the density is constant on concentric ellipses, and so needs no spline on the plane.
  bool is_elliptical() const { return correction_.is_zero(); }

  /// Returns the model of `phase` · Y, where |phase| = 1.
  ComplexLogSpline rotated(Complex phase) const {
    ComplexLogSpline model = *this;
    for (detail::PlanarFrame* frame : {&model.frame_, &model.histogram_frame_}) {
      frame->location *= phase;
      frame->direction *= phase;
    }
    return model;
  }

private:
  friend ComplexLogSplineEstimator;
  friend detail::ModelCodec<ComplexLogSpline>;

  /// Normalizes the density.
  NISICA_LAZY_DECLARATION ComplexLogSpline(const detail::PlanarFrame& frame,
                                           const detail::RadialSpline& radial,
                                           detail::SplineSurface correction);

  /// The log-density at the standardized point `v`, given the radial spline there.
  template <ComplexNumber Z, Number U>
  NISICA_INLINE detail::PlanarJet<PartOf<Z>>
  add_correction(Z v, const detail::SplineDensity::Derivatives<U>& radial) const {
    auto jet = detail::RadialSpline::make_jet(v.real(), v.imag(), radial);
    jet.value -= log_divisor_;
    return correction_.is_zero() ? jet : jet + correction_.evaluate(v.real(), v.imag());
  }

  detail::PlanarFrame frame_;
  detail::RadialSpline radial_;
  detail::SplineSurface correction_;
  double log_divisor_ = 0;
  double entropy_ = 0;
  double fisher_information_ = 0;
  double degrees_of_freedom_ = 0;
  // The warm start of the next estimate. Its frame differs until the fit has converged.
  detail::PlanarFrame histogram_frame_;
  detail::SplineKnots previous_knots_;
  detail::SplineFit previous_fit_;
  std::array<int, 4> smoothing_levels_{};
};

/// The MarginalEstimator of ComplexLogSpline. Its statistics are a few moments, a histogram of the
/// radius and one of the plane. Their bins follow the current model's ellipse; those of a default
/// model suit standardized data.
struct ComplexLogSplineEstimator {
  /// The deviance that one degree of freedom of the radial spline must gain. 2 is AIC.
  double complexity_cost = 3;
  /// A lower limit on both axes of the ellipse, in the units of y. It limits the resolution of ties
  /// and of real data.
  double min_scale = 0;
  /// The spline on the plane is smoothed with this multiple, from 1 to 4, of the bandwidths that
  /// predict left-out samples best. An accurate score needs more smoothing than that.
  double bandwidth_factor = 1;

  static constexpr Index statistic_count() { return grid_offset + detail::PlanarGrid::node_count; }

  /// Adds the statistics of `samples` to `sums` (statistic_count()), in the bins of `model`.
  /// `weights` is empty, or has one entry per sample.
  NISICA_LAZY_DECLARATION static void accumulate(const ComplexLogSpline& model,
                                                 std::span<const Complex> samples,
                                                 std::span<double> sums,
                                                 std::span<const double> weights = {});

  /// Returns the fit to the `sums` of `sample_count` samples, accumulated with `previous`, which is
  /// also the warm start. Throws InvalidInput if an option is out of range, or if the sums
  /// are empty or include a sample that is not finite.
  NISICA_LAZY_DECLARATION ComplexLogSpline estimate(const ComplexLogSpline& previous,
                                                    std::span<const double> sums,
                                                    double sample_count) const;

  /// Returns `model` with bins for a variable of zero mean, unit variance and E y² =
  /// `pseudo_variance`, unless its tails are heavy. This saves the passes that would find them.
  NISICA_FUNCTION ComplexLogSpline align_bins(ComplexLogSpline model,
                                              Complex pseudo_variance) const;

  /// Returns whether the sums that `next` was estimated from had suitable bins, in which case
  /// another estimate from the same samples would give the same model.
  static bool is_converged(const ComplexLogSpline& /*previous*/, const ComplexLogSpline& next) {
    return next.frame_ == next.histogram_frame_;
  }

  /// Returns the fit to `samples`, of any location and scale. Throws InvalidInput if they are
  /// empty, constant or not finite.
  NISICA_LAZY_DECLARATION ComplexLogSpline fit(const Samples<Complex>& samples) const;

  /// Throws InvalidInput if an option is out of range.
  NISICA_FUNCTION void validate() const;

private:
  static constexpr Index radial_offset = detail::PlanarFrame::statistic_count;
  static constexpr Index grid_offset = radial_offset + detail::AsinhGrid::bin_count;

  NISICA_LAZY_DECLARATION ComplexLogSpline fit_density(const ComplexLogSpline& previous,
                                                       std::span<const double> sums, double factor,
                                                       double sample_count) const;
};

template <class>
ComplexLogSpline ComplexLogSpline::fit(const Samples<Complex>& samples) {
  return Estimator{}.fit(samples);
}

} // namespace nisica

#ifndef NISICA_COMPILED
#include <nisica/marginal/impl/complex_log_spline.hpp>
#endif
