// In-memory images with any number of channels.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/core/matrix.hpp>

#include <algorithm>
#include <cstdint>
#include <string>

namespace nisica {
namespace detail {

/// The limit on rows × columns × channels: 2 GiB of floats.
inline constexpr Index max_image_size = Index{1} << 29;

inline void check_image_size(Index rows, Index cols, Index channels) {
  const auto check = [&](bool condition, const char* constraint) {
    check_argument(condition, "Image: rows x cols x channels = ", rows, " x ", cols, " x ",
                   channels, " must ", constraint);
  };
  check(rows > 0 && cols > 0 && channels > 0, "not be empty");
  check(rows <= max_image_size / cols / channels, "not exceed the limit of 2^29 values");
}

} // namespace detail

/// Single-precision pixels in planar layout: one row-major plane per channel.
class Image {
public:
  /// One channel as an Eigen matrix.
  using Plane = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

  /// Identifies the image in error messages.
  std::string name = "the image";

  Image() = default;

  /// Allocates pixels of value 0. Throws InvalidInput unless every extent is positive and
  /// rows × cols × channels is at most 2²⁹.
  Image(Index rows, Index cols, Index channels = 1) : rows_(rows), cols_(cols) {
    detail::check_image_size(rows, cols, channels);
    values_ = detail::allocate_matrix<float>(rows * cols, channels);
    std::fill_n(values_.data(), values_.size(), 0.0F);
  }

  /// Copies `pixels` (rows × cols) into a one-channel image. Throws as the constructor above.
  template <MatrixExpression X>
    requires RealScalar<typename X::Scalar>
  explicit Image(const X& pixels) : Image(pixels.rows(), pixels.cols()) {
    plane(0) = pixels.matrix().template cast<float>();
  }

  Index rows() const { return rows_; }
  Index cols() const { return cols_; }
  Index channels() const { return values_.cols(); }
  /// Returns rows() × cols() × channels().
  Index size() const { return values_.size(); }

  /// Returns a pointer to the size() contiguous values.
  float* data() & { return values_.data(); }
  const float* data() const& { return values_.data(); }
  void data() const&& = delete; // the pointer would dangle: store the Image in a variable first

  /// Returns a rows() × cols() view of `channel`, or a copy of it if the image is a temporary.
  Eigen::Map<Plane> plane(Index channel) & { return {&values_(0, channel), rows_, cols_}; }
  Eigen::Map<const Plane> plane(Index channel) const& {
    return {&values_(0, channel), rows_, cols_};
  }
  Plane plane(Index channel) const&& { return plane(channel); }

  /// Returns one value by reference, or by value if the image is a temporary.
  float& operator()(Index row, Index col, Index channel = 0) & {
    return values_(row * cols_ + col, channel);
  }
  const float& operator()(Index row, Index col, Index channel = 0) const& {
    return values_(row * cols_ + col, channel);
  }
  float operator()(Index row, Index col, Index channel = 0) const&& {
    return (*this)(row, col, channel);
  }

private:
  Index rows_ = 0;
  Index cols_ = 0;
  Matrix<float> values_;
};

/// The transfer function from linear intensity to pixel value. `automatic` leaves it unspecified;
/// see resolve_encoding.
enum class Encoding { automatic, srgb, linear };

/// The pixel values that an image file stores, without alpha.
struct RawImage {
  Image pixels{};
  /// The maximum integer code, such as 255; 0 for floating-point pixels.
  std::uint64_t largest_code = 0;
  /// The encoding that the file's metadata declares; `automatic` if it declares none.
  Encoding tagged_encoding = Encoding::automatic;
};

} // namespace nisica
