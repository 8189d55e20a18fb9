#include <nisica/core/random.hpp>
#include <nisica/kernel/outer_product.hpp>
#include <nisica/kernel/tile_product.hpp>
#include <nisica/kernel/transpose.hpp>

#include <core/simd_targets.hpp>
#include <support/checks.hpp>

using namespace nisica;

namespace {

template <DataScalar S>
Matrix<S> draw_matrix(Random& random, Index rows, Index cols) {
  return random.gaussian<DoublePrecision<S>>(rows, cols).template cast<S>();
}

/// Loads the tile of `x` that starts at sample `first` into `buffer`.
template <DataScalar S>
Tile<S> load_columns(const Matrix<S>& x, Index first, detail::TileBuffer<S>& buffer) {
  const Tile<S> tile = buffer.get_tile(std::min(detail::tile_width, x.cols() - first));
  detail::load_tile(detail::StridedView<S>{&x(0, first), 1, x.rows()},
                    detail::CenterAndScale<S>(x.rows()), tile);
  return tile;
}

template <DataScalar S>
constexpr double machine_epsilon = std::numeric_limits<RealOf<S>>::epsilon();

} // namespace

TEST_CASE_TEMPLATE("outer products agree with Eigen's product", S, float, double,
                   std::complex<float>, Complex) {
  support::for_each_instruction_set([] {
    Random random(3);
    for (const Index n : {1, 3, 8, 15, 17, 50, 64}) {
      for (const Index sample_count : {1, 17, 192, 401}) {
        const Matrix<S> a = draw_matrix<S>(random, n / 2 + 1, sample_count);
        const Matrix<S> b = draw_matrix<S>(random, n, sample_count);
        detail::TileBuffer<S> a_buffer(a.rows());
        detail::TileBuffer<S> b_buffer(n);
        detail::OuterProduct<S> product(a.rows(), n);
        for (Index first = 0; first < sample_count; first += detail::tile_width) {
          product.pack_operand(load_columns(b, first, b_buffer));
          product.accumulate(load_columns(a, first, a_buffer));
        }
        Matrix<DoublePrecision<S>> sum(n, a.rows());
        product.extract_sum(sum.data());
        CHECK(support::compute_max_abs_difference(sum, b.lazyProduct(a.adjoint())) <
              2000 * machine_epsilon<S>);
        product.extract_sum(sum.data());
        CHECK(sum.isZero(0));
      }
    }
  });
}

TEST_CASE_TEMPLATE("tile products agree with Eigen's product", S, float, double,
                   std::complex<float>, Complex) {
  support::for_each_instruction_set([] {
    Random random(4);
    for (const Index n : {1, 3, 8, 15, 17, 50}) {
      for (const Index sample_count : {1, 17, 64, 191, 192}) {
        const auto w = random.gaussian<DoublePrecision<S>>(n + 2, n);
        const Matrix<S> x = draw_matrix<S>(random, n, sample_count);
        const detail::PackedMatrix<S> packed(w.data(), w.rows(), w.cols());
        detail::TileProduct<S> multiply_tile(packed);
        detail::TileBuffer<S> buffer(n);
        Matrix<S> y = Matrix<S>::Zero(w.rows(), sample_count + 1);
        detail::store_tile(multiply_tile(load_columns(x, 0, buffer)), y.data());
        Matrix<S> expected = Matrix<S>::Zero(w.rows(), sample_count + 1);
        expected.leftCols(sample_count) = Matrix<S>(w.template cast<S>()).lazyProduct(x);
        CHECK(support::compute_max_abs_difference(y, expected) < 200 * machine_epsilon<S>);
      }
    }
  });
}

TEST_CASE_TEMPLATE("fixed-point products are accurate to four digits", S, float,
                   std::complex<float>) {
  support::for_each_instruction_set([] {
    if (!detail::is_fixed_point_available()) return;
    constexpr auto arithmetic = detail::Arithmetic::fixed_point;
    Random random(6);
    for (const Index n : {1, 7, 97}) {
      for (const Index sample_count : {1, 17, 64, 191, 192}) {
        const auto w = random.gaussian<DoublePrecision<S>>(n + 2, n);
        Matrix<S> x = draw_matrix<S>(random, n, sample_count);
        x.col(sample_count / 2) = 1000 * w.row(0).adjoint().template cast<S>(); // the largest sum
        if (sample_count > 1) x.col(0).setZero();
        const detail::PackedMatrix<S> packed(w.data(), w.rows(), w.cols(), arithmetic);
        detail::TileProduct<S> multiply_tile(packed);
        detail::TileBuffer<S> buffer(n);
        const Tile<S> input = load_columns(x, 0, buffer);
        const Tile<S> output = multiply_tile(input);
        Matrix<S> y(w.rows(), sample_count);
        detail::store_tile(output, y.data());
        const Matrix<S> expected = Matrix<S>(w.template cast<S>()).lazyProduct(x);
        CHECK(((y - expected).colwise().norm().array() <=
               3e-4F * static_cast<float>(w.norm()) * x.colwise().norm().array())
                  .all());

        detail::OuterProduct<S> product(y.rows(), n, arithmetic);
        product.pack_operand(input);
        product.accumulate(output);
        Matrix<DoublePrecision<S>> sum(n, y.rows());
        product.extract_sum(sum.data());
        CHECK(support::compute_max_abs_difference(sum, x.lazyProduct(y.adjoint())) <
              3e-4 * x.rowwise().norm().maxCoeff() * y.rowwise().norm().maxCoeff());
      }
    }
  });
}

TEST_CASE_TEMPLATE("load_tile centers, scales and pads for any strides", S, float, Complex) {
  support::for_each_instruction_set([] {
    using Parameter = DoublePrecision<S>;
    constexpr Index n = 19;
    constexpr Index sample_count = 37;
    Random random(5);
    const Matrix<S> values = draw_matrix<S>(random, 2 * n * sample_count, 1);
    const Matrix<Parameter> mean = random.gaussian<Parameter>(n, 1);
    const Matrix<double> scale = random.gaussian(n, 1);
    const detail::CenterAndScale<S> center_and_scale(mean.data(), scale.data(), n);
    const S* const data = values.data();
    const std::array<detail::StridedView<S>, 5> views{{{data, 1, n},
                                                       {data, 1, 2 * n},
                                                       {data, sample_count, 1},
                                                       {data, 2, 2 * n},
                                                       {data + n * (sample_count - 1), 1, -n}}};
    detail::TileBuffer<S> buffer(n);
    const Tile<S> tile = buffer.get_tile(sample_count);
    for (const auto& view : views) {
      detail::load_tile(view, center_and_scale, tile);
      double max_error = 0;
      for (Index row = 0; row < n; ++row) {
        for (Index sample = 0; sample < tile.get_padded_sample_count(); ++sample) {
          const Parameter x = view.data[row * view.channel_stride +
                                        std::min(sample, sample_count - 1) * view.sample_stride];
          const Parameter actual = tile(row, sample);
          support::update_max_error(max_error, std::abs(actual - (x - mean(row)) * scale(row)));
        }
      }
      CHECK(max_error < 20 * machine_epsilon<S>);
    }
  });
}
