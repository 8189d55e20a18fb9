// Approximate joint diagonalization by Jacobi rotations (Cardoso and Souloumiac, "Jacobi angles for
// simultaneous diagonalization", SIAM J. Matrix Anal. Appl. 17, 1996).
#pragma once

#include <nisica/core/matrix.hpp>
#include <nisica/linalg/eigendecomposition.hpp>
#include <nisica/parallel/execution_context.hpp>

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <utility>
#include <vector>

namespace nisica::detail {

/// The index of entry (row, column), row ≥ column, in a lower triangle that is packed row by row.
constexpr Index get_packed_index(Index row, Index column = 0) {
  return row * (row + 1) / 2 + column;
}

/// Minimizes Σₖ off(V Aₖ Vᴴ), the sum of the squared off-diagonal entries, over orthogonal or
/// unitary V. A complex matrix counts as two Hermitian ones, A = H₁ + i H₂. A real one counts as
/// its symmetric part, since the other part's contribution is constant.
template <ParameterScalar S>
class JointDiagonalizer {
public:
  struct Residual {
    /// Σₖ off(V Aₖ Vᴴ).
    double off_diagonal_sum = 0;
    /// The largest optimal angle of any pair of rows, in radians.
    double max_angle = 0;
  };

  /// Starts at V = I. `get_matrix(k)` returns the finite n x n matrix Aₖ; several threads call it.
  JointDiagonalizer(ExecutionContext context, Index n, Index matrix_count,
                    const std::function<Matrix<S>(Index)>& get_matrix)
      : context_(std::move(context)), n_(n),
        group_count_(ceil_divide(reals_per_scalar<S> * matrix_count, lane_count)),
        entries_(Entries::Zero(lane_count, group_count_ * get_packed_index(n))),
        rotation_(Matrix<S>::Identity(n, n)) {
    context_.for_each(matrix_count, [&](Index k) {
      const Matrix<S> a = get_matrix(k);
      store_hermitian_part(reals_per_scalar<S> * k, a, 0.5);
      if constexpr (ComplexScalar<S>) store_hermitian_part(2 * k + 1, a, Complex(0, -0.5));
    });
    Eigen::Map<Vector<double>> reals(as_reals(entries_.data()),
                                     reals_per_scalar<S> * entries_.size());
    unit_ = std::max(reals.cwiseAbs().maxCoeff(), std::numeric_limits<double>::min());
    reals /= unit_; // so that no square overflows or underflows
    rounding_error_ = 1e-14 * reals.norm();
  }

  const Matrix<S>& get_rotation() const { return rotation_; }

  Residual measure_residual() const {
    Residual residual;
    for (Index p = 0; p < n_; ++p) {
      for (Index q = 0; q < p; ++q) {
        const Gram gram = compute_pair_gram(p, q);
        residual.off_diagonal_sum += gram.diagonal().template tail<reals_per_scalar<S>>().sum() / 2;
        residual.max_angle = std::max(residual.max_angle, std::abs(find_best_angle(gram).angle));
      }
    }
    residual.off_diagonal_sum *= unit_ * unit_;
    return residual;
  }

  /// Rotates every pair of rows once. The pairs with one value of (p + q) mod n are disjoint, so
  /// their angles are independent, and each group of matrices takes all their rotations while it is
  /// in cache.
  void run_sweep() {
    for (Index round = 0; round < n_; ++round) {
      std::vector<PlaneRotation> rotations;
      for (Index p = 0; p < n_; ++p) {
        const Index q = (round + n_ - p) % n_;
        if (q >= p) continue;
        const auto [angle, phase] = find_best_angle(compute_pair_gram(p, q));
        if (angle == 0) continue;
        const double step = std::abs(angle) < max_relaxed_angle ? relaxation * angle : angle;
        const double cosine = std::cos(step);
        const S sine = std::sin(step) * phase;
        rotations.push_back({p, q, cosine, sine});
        for (Index column = 0; column < n_; ++column) {
          const S old = rotation_(p, column);
          rotation_(p, column) = cosine * old + sine * rotation_(q, column);
          rotation_(q, column) = cosine * rotation_(q, column) - Eigen::numext::conj(sine) * old;
        }
      }
      const Index task_count = std::clamp<Index>(entries_.size() >> 15, 1, group_count_);
      context_.for_each(task_count, [&](Index task) {
        for (Index group = task * group_count_ / task_count;
             group < (task + 1) * group_count_ / task_count; ++group) {
          for (const PlaneRotation& rotation : rotations) rotate_group(group, rotation);
        }
      });
    }
  }

private:
  /// The matrices are stored in groups of this many, entry by entry, one matrix per SIMD lane.
  static constexpr int lane_count = 8;
  /// Successive over-relaxation. The sum is a sinusoid in the angle, so any factor in (0, 2)
  /// decreases it. On EEG, this one takes a quarter of the sweeps that 1 does.
  static constexpr double relaxation = 1.5;
  static constexpr double max_relaxed_angle = 0.1;

  using Lanes = Eigen::Array<S, lane_count, 1>;
  using Entries = Eigen::Array<S, lane_count, Eigen::Dynamic>;
  using Gram = Eigen::Matrix<double, reals_per_scalar<S> + 1, reals_per_scalar<S> + 1>;

  /// Row p becomes cosine · row p + sine · row q, and row q becomes cosine · row q − conj(sine) ·
  /// row p. p > q.
  struct PlaneRotation {
    Index p;
    Index q;
    double cosine;
    S sine;
  };

  /// A rotation whose sine is sin(angle) · phase.
  struct Angle {
    double angle;
    S phase;
  };

  /// Stores factor · a + (factor · a)ᴴ as matrix `index`.
  void store_hermitian_part(Index index, const Matrix<S>& a, S factor) {
    const Index first = index / lane_count * get_packed_index(n_);
    for (Index i = 0; i < n_; ++i) {
      for (Index j = 0; j <= i; ++j) {
        entries_(index % lane_count, first + get_packed_index(i, j)) =
            factor * a(i, j) + Eigen::numext::conj(factor * a(j, i));
      }
    }
  }

  /// G = Σₖ hₖ hₖᵀ for h = (a_pp − a_qq, 2 Re a_pq, 2 Im a_pq).
  Gram compute_pair_gram(Index p, Index q) const {
    Gram gram = Gram::Zero();
    Eigen::Matrix<double, lane_count, Gram::ColsAtCompileTime> h;
    for (Index first = 0; first < entries_.cols(); first += get_packed_index(n_)) {
      const auto get_entry = [&](Index i, Index j) -> Lanes {
        return entries_.col(first + get_packed_index(i, j));
      };
      h.col(0) = (get_entry(p, p) - get_entry(q, q)).real();
      h.col(1) = 2 * get_entry(p, q).real();
      if constexpr (ComplexScalar<S>) h.col(2) = 2 * get_entry(p, q).imag();
      gram += h.transpose().lazyProduct(h);
    }
    return gram;
  }

  /// The principal eigenvector of G is (cos 2θ, sin 2θ Re phase, sin 2θ Im phase). The angle is
  /// zero if rounding errors could explain it, as they do when every angle is equally good.
  Angle find_best_angle(const Gram& gram) const {
    Angle best{0, 1};
    double eigenvalue_gap = 0;
    if constexpr (ComplexScalar<S>) {
      const HermitianEigendecomposition<double> eigen = decompose_hermitian<double>(gram);
      const double x = eigen.vectors(0, 0);
      const Complex yz = std::copysign(1.0, x) * Complex(eigen.vectors(1, 0), eigen.vectors(2, 0));
      if (std::abs(yz) > 0) best = {std::atan2(std::abs(yz), std::abs(x)) / 2, yz / std::abs(yz)};
      eigenvalue_gap = eigen.values(0) - eigen.values(1);
    } else {
      const double x = gram(0, 0) - gram(1, 1);
      const double y = 2 * gram(1, 0);
      best.angle = std::atan2(y, x) / 4;
      eigenvalue_gap = std::sqrt(x * x + y * y);
    }
    if (eigenvalue_gap * std::abs(best.angle) <= rounding_error_ * std::sqrt(gram.trace()))
      best.angle = 0;
    return best;
  }

  /// A → R A Rᴴ for each matrix of a group.
  [[gnu::flatten]] void rotate_group(Index group, const PlaneRotation& rotation) {
    const auto [p, q, c, s] = rotation;
    const S conjugate_s = Eigen::numext::conj(s);
    S* const data = &entries_(0, group * get_packed_index(n_));
    const auto get_entry = [data](Index i, Index j) {
      return Eigen::Map<Lanes>(data + lane_count * get_packed_index(i, j));
    };
    // Only the lower triangle is stored, so an entry above the diagonal is a conjugate.
    for (Index r = 0; r < q; ++r) {
      const Lanes a = get_entry(p, r);
      const Lanes b = get_entry(q, r);
      get_entry(p, r) = c * a + s * b;
      get_entry(q, r) = c * b - conjugate_s * a;
    }
    for (Index r = q + 1; r < p; ++r) {
      const Lanes a = get_entry(p, r);
      const Lanes b = get_entry(r, q);
      get_entry(p, r) = c * a + s * b.conjugate();
      get_entry(r, q) = c * b - s * a.conjugate();
    }
    for (Index r = p + 1; r < n_; ++r) {
      const Lanes a = get_entry(r, p);
      const Lanes b = get_entry(r, q);
      get_entry(r, p) = c * a + conjugate_s * b;
      get_entry(r, q) = c * b - s * a;
    }
    const Lanes difference = get_entry(p, p) - get_entry(q, q);
    const Lanes b = get_entry(p, q);
    const Lanes shift = c * (conjugate_s * b + s * b.conjugate()) - std::norm(s) * difference;
    get_entry(p, p) += shift;
    get_entry(q, q) -= shift;
    get_entry(p, q) = (c * c) * b - (s * s) * b.conjugate() - (c * s) * difference;
  }

  ExecutionContext context_;
  Index n_;
  Index group_count_;
  /// The lower triangles, in multiples of `unit_`.
  Entries entries_;
  Matrix<S> rotation_;
  double unit_ = 1;
  double rounding_error_ = 0;
};

} // namespace nisica::detail
