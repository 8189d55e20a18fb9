// Small square matrices, one for each of several frequency bins, in the lanes of SIMD batches.
#pragma once

#include <nisica/simd/complex_batch.hpp>
#include <nisica/simd/math.hpp>

#include <algorithm>
#include <array>

namespace nisica {

/// A square matrix whose entries are batches, with one lane per bin. Its operations are the same in
/// every lane, so they neither pivot nor branch.
class BinMatrix {
public:
  using Entry = ComplexBatch<double>;
  static constexpr Index max_size = 24;
  /// The first size() entries are used.
  using Row = std::array<Entry, max_size>;

  /// A matrix of zeros.
  explicit BinMatrix(Index size) : size_(size) {
    std::fill_n(entries_.begin(), size * size, Entry(Complex{}));
  }
  BinMatrix(const BinMatrix& other) : size_(other.size_) { *this = other; }
  BinMatrix& operator=(const BinMatrix& other) {
    size_ = other.size_;
    if (this != &other) std::copy_n(other.entries_.begin(), size_ * size_, entries_.begin());
    return *this;
  }
  ~BinMatrix() = default;

  Index size() const { return size_; }
  Entry& operator()(Index row, Index column) { return entries_[row * size_ + column]; }
  const Entry& operator()(Index row, Index column) const { return entries_[row * size_ + column]; }

  /// Returns A V Aᴴ, where A is this matrix and V is Hermitian.
  BinMatrix apply_congruence(const BinMatrix& v) const {
    BinMatrix result(size_);
    for (Index i = 0; i < size_; ++i) {
      const Row product = v.combine_rows(&(*this)(i, 0));
      for (Index j = 0; j <= i; ++j) {
        result(i, j) = multiply_by_adjoint(product.data(), j);
        result(j, i) = conj(result(i, j));
      }
    }
    return result;
  }

  /// Returns the sum of the rows, each times its entry of `factors` (size() values).
  Row combine_rows(const Entry* factors) const {
    Row sums;
    for (Index j = 0; j < size_; ++j) {
      Entry sum = factors[0] * (*this)(0, j);
      for (Index i = 1; i < size_; ++i) sum += factors[i] * (*this)(i, j);
      sums[j] = sum;
    }
    return sums;
  }

  /// Returns `values` (size() of them) times the conjugate transpose of row `row`.
  Entry multiply_by_adjoint(const Entry* values, Index row) const {
    Entry sum = values[0] * conj((*this)(row, 0));
    for (Index j = 1; j < size_; ++j) sum += values[j] * conj((*this)(row, j));
    return sum;
  }

  Row get_row(Index row) const {
    Row values;
    std::copy_n(&(*this)(row, 0), size_, values.begin());
    return values;
  }

  void set_row(Index row, const Row& values, Batch<double> factor = 1) {
    for (Index j = 0; j < size_; ++j) (*this)(row, j) = factor * values[j];
  }

  /// Inverts a positive definite matrix by Gauss-Jordan elimination, and returns
  /// its former determinant.
  Batch<double> invert_positive_definite() {
    Batch<double> determinant = 1;
    BinMatrix& a = *this;
    for (Index k = 0; k < size_; ++k) {
      determinant *= a(k, k).real();
      const Batch<double> inverse = 1 / a(k, k).real();
      a(k, k) = Complex(1);
      for (Index j = 0; j < size_; ++j) a(k, j) = inverse * a(k, j);
      for (Index i = 0; i < size_; ++i) {
        if (i == k) continue;
        const Entry factor = a(i, k);
        a(i, k) = Complex{};
        for (Index j = 0; j < size_; ++j) a(i, j) = a(i, j) - factor * a(k, j);
      }
    }
    return determinant;
  }

private:
  Index size_;
  std::array<Entry, max_size * max_size> entries_;
};

} // namespace nisica
