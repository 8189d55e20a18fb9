#include "scalp_maps.hpp"

#include "units.hpp"

#include <nisica/io/png.hpp>
#include <nisica/linalg/algebra.hpp>
#include <nisica/linalg/lu.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

namespace separate {
namespace {

using nisica::Complex;

/// The side of a map in pixels. It is shown at half of that.
constexpr Index map_size = 224;

/// The azimuthal equidistant projection, seen from above. The equator has radius 1.
Complex project_position(const nisica::Position& position) {
  const Complex planar(position[0], position[1]);
  return std::polar(std::atan2(std::abs(planar), position[2]) / (std::numbers::pi / 2),
                    std::arg(planar));
}

/// Interpolates values at electrodes by a thin-plate spline (Duchon 1977), and draws the result.
class ScalpMap {
public:
  explicit ScalpMap(std::vector<Complex> electrodes) : electrodes_(std::move(electrodes)) {
    for (const Complex electrode : electrodes_)
      radius_ = std::max(radius_, std::abs(electrode) + 0.1);
    const Index count = std::ssize(electrodes_);
    nisica::Matrix<double> system = nisica::Matrix<double>::Zero(count + 3, count + 3);
    for (Index i = 0; i < count; ++i) {
      const nisica::Vector<double> basis = evaluate_basis(electrodes_[i]);
      for (Index j = 0; j < count + 3; ++j) system(i, j) = system(j, i) = basis(j);
    }
    // These make the system regular for electrodes that coincide or lie on a line.
    for (Index i = 0; i < count + 3; ++i) system(i, i) += i < count ? 1e-4 : -1e-8;
    inverse_ = nisica::detail::invert_matrix(system);
  }

  /// One image per column of `weights` (electrodes x sources): red where they are positive, and
  /// blue where negative, each scaled to its largest magnitude.
  std::vector<nisica::Image> draw_maps(const nisica::Matrix<double>& weights) const {
    const nisica::Matrix<double> coefficients = nisica::detail::transpose_matrix(
        nisica::detail::multiply_matrices<double>(inverse_.leftCols(weights.rows()), weights));
    const nisica::Vector<double> peaks = weights.cwiseAbs().colwise().maxCoeff().cwiseMax(1e-300);
    std::vector<nisica::Image> images(static_cast<std::size_t>(weights.cols()),
                                      nisica::Image(map_size, map_size, 3));
    const double pixel = 2 * std::max(1.2, 1.02 * radius_) / map_size;
    for (Index row = 0; row < map_size; ++row) {
      const auto get_point = [&](Index col) {
        return pixel * Complex(static_cast<double>(col) - map_size / 2.0 + 0.5,
                               map_size / 2.0 - 0.5 - static_cast<double>(row));
      };
      nisica::Matrix<double> bases(inverse_.rows(), map_size);
      for (Index col = 0; col < map_size; ++col) bases.col(col) = evaluate_basis(get_point(col));
      const nisica::Matrix<double> values = nisica::detail::multiply_matrices(coefficients, bases);
      for (Index col = 0; col < map_size; ++col) {
        const double coverage = measure_coverage(get_point(col), pixel);
        const double ink =
            std::clamp(1.4 - measure_line_distance(get_point(col)) / pixel, 0.0, 0.75);
        for (Index source = 0; nisica::Image & image : images) {
          const double value =
              coverage * std::clamp(values(source, col) / peaks(source), -1.0, 1.0);
          const std::array<double, 3> color =
              value > 0 ? std::array{0.75, 0.1, 0.1} : std::array{0.1, 0.3, 0.7};
          for (Index channel = 0; channel < 3; ++channel)
            image(row, col, channel) =
                static_cast<float>((1 - ink) * std::lerp(1.0, color[channel], std::abs(value)));
          ++source;
        }
      }
    }
    return images;
  }

private:
  /// r² log r for each electrode, and then 1, x and y.
  nisica::Vector<double> evaluate_basis(Complex point) const {
    nisica::Vector<double> basis(std::ssize(electrodes_) + 3);
    for (Index i = 0; const Complex electrode : electrodes_) {
      const double square = std::norm(point - electrode);
      basis(i++) = square > 0 ? square * std::log(square) / 2 : 0;
    }
    basis.tail<3>() << 1, point.real(), point.imag();
    return basis;
  }

  /// The opacity of the colors. They extend below the equator only towards electrodes, since the
  /// spline would elsewhere be an extrapolation.
  double measure_coverage(Complex point, double pixel) const {
    double radius = 1;
    for (const Complex electrode : electrodes_)
      radius = std::max(radius, (std::abs(electrode) + 0.1) *
                                    std::cos(std::arg(point * std::conj(electrode))));
    return std::clamp((radius - std::abs(point)) / pixel + 0.5, 0.0, 1.0);
  }

  /// The distance from the head's outline, the nose and the electrodes' dots.
  double measure_line_distance(Complex point) const {
    const Complex base(0.14, 0.99);
    const Complex side = Complex(0, 1.15) - base;
    const Complex offset = Complex(std::abs(point.real()), point.imag()) - base;
    double distance =
        std::min(std::abs(std::abs(point) - 1),
                 std::abs(offset - std::clamp((offset / side).real(), 0.0, 1.0) * side));
    for (const Complex electrode : electrodes_)
      distance = std::min(distance, std::sqrt(std::norm(point - electrode)) - 0.01);
    return distance;
  }

  std::vector<Complex> electrodes_;
  /// Of a disk that holds the colors.
  double radius_ = 1;
  nisica::Matrix<double> inverse_;
};

} // namespace

void add_scalp_maps(example::Page& page, const Separation& separation,
                    const std::vector<std::string>& captions,
                    const example::OutputDirectory& output) {
  const std::vector<Channel>& channels = separation.recording.channels;
  const auto first = std::ranges::find_if(
      channels, [](const Channel& channel) { return channel.position.has_value(); });
  std::vector<Complex> electrodes;
  nisica::Matrix<double> weights(std::ssize(channels), std::ssize(captions));
  for (Index index = -1; const Channel& channel : channels) {
    ++index;
    const auto factor =
        channel.position ? find_conversion_factor(channel.unit, first->unit) : std::nullopt;
    if (!factor || !channel.position) continue;
    weights.row(std::ssize(electrodes)) =
        *factor * separation.mixing.row(index).head(weights.cols()).real();
    electrodes.push_back(project_position(*channel.position));
  }
  if (electrodes.size() < 4 || separation.is_complex) return;
  std::vector<example::Thumbnail> thumbnails;
  for (const nisica::Image& image :
       ScalpMap(electrodes).draw_maps(weights.topRows(std::ssize(electrodes)))) {
    const std::string figure_name = concatenate_text("source_", thumbnails.size());
    const std::string file_name =
        concatenate_text(example::figure_directory_name, '/', figure_name, "_map.png");
    nisica::write_png(output.get_staging_path(file_name), image);
    thumbnails.push_back({file_name, captions[thumbnails.size()], figure_name});
  }
  page.add_gallery(thumbnails, map_size / 2);
  page.add_paragraph(concatenate_text("Each source's weights at ", electrodes.size(),
                                      " electrodes, seen from above with the nose at the top; red "
                                      "is positive. A blink is strongest at the forehead. "
                                      "A lateral eye movement has opposite signs beside the two "
                                      "eyes. One spot is a faulty electrode or a muscle."));
}

} // namespace separate
