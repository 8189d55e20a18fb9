#include "filter_bank.hpp"

namespace complex_study {
namespace {

/// Makes each pair of filters uncorrelated and of unit variance, one filter per column.
RealMatrix orthonormalize_pairs(RealMatrix filters, const RealMatrix& covariance) {
  const auto compute_inner_product = [&](Index i, Index j) {
    return filters.col(i).dot(covariance * filters.col(j));
  };
  for (Index i = 0; i < filters.cols(); i += 2) {
    filters.col(i) /= std::sqrt(compute_inner_product(i, i));
    filters.col(i + 1) -= compute_inner_product(i, i + 1) * filters.col(i);
    filters.col(i + 1) /= std::sqrt(compute_inner_product(i + 1, i + 1));
  }
  return filters;
}

} // namespace

FilterBank::FilterBank(const RealMatrix& unmixing) : map_(unmixing) {}

ComplexMatrix FilterBank::forward(const ComplexMatrix& z, int thread_count) const {
  return view_as_complex(map_.forward(view_as_real(z), thread_count));
}

FilterBank FilterBank::compose_with(const ComplexMatrix& w) const {
  return FilterBank(make_real_form(w) * map_.unmixing());
}

RealMatrix FilterBank::compute_filters(const Dataset& data) const {
  return RealMatrix(map_.unmixing() * data.from_pixels).transpose();
}

RealMatrix FilterBank::compute_features(const Dataset& data) const {
  return data.to_pixels * map_.mixing();
}

nisica::Vector<double> FilterBank::compute_overlaps(const FilterBank& other,
                                                    const RealMatrix& covariance) const {
  const RealMatrix own_basis =
      orthonormalize_pairs(map_.unmixing().transpose(), covariance).transpose();
  const RealMatrix other_basis =
      orthonormalize_pairs(other.map_.unmixing().transpose(), covariance);
  const RealMatrix cosines = own_basis * RealMatrix(covariance * other_basis);
  nisica::Vector<double> overlaps = nisica::Vector<double>::Zero(get_component_count());
  for (Index i = 0; i < get_component_count(); ++i) {
    for (Index j = 0; j < other.get_component_count(); ++j)
      overlaps(i) = std::max(overlaps(i), cosines.block<2, 2>(2 * i, 2 * j).squaredNorm() / 2);
  }
  return overlaps;
}

} // namespace complex_study
