#include "dataset.hpp"

#include "periodic_component.hpp"

#include <nisica/ica.hpp>
#include <nisica/transform.hpp>

#include <nisica/image.hpp>
#include <nisica/transform.hpp>

namespace complex_study {

RealMatrix make_real_form(const ComplexMatrix& w) {
  RealMatrix real(2 * w.rows(), 2 * w.cols());
  for (Index j = 0; j < w.cols(); ++j) {
    for (Index i = 0; i < w.rows(); ++i)
      real.block<2, 2>(2 * i, 2 * j) << w(i, j).real(), -w(i, j).imag(), w(i, j).imag(),
          w(i, j).real();
  }
  return real;
}

Dataset draw_dataset(const example::StudyImages& images, Boundary boundary,
                     const Options& options) {
  const int thread_count = options.thread_count;
  const nisica::FourierHalfPlane fourier(options.patch_size, options.patch_size,
                                         nisica::RealBins::drop);
  const RealMatrix identity = RealMatrix::Identity(fourier.inputs(), fourier.inputs());
  const auto prefilter = boundary == Boundary::periodic_component
                             ? make_periodic_component_map(options.patch_size)
                             : nisica::LinearMap<double>(identity);
  nisica::Random seed_generator(options.seed);
  std::vector<nisica::PatchOptions> draws(
      2, {.height = options.patch_size, .count = options.sample_count});
  for (nisica::PatchOptions& draw : draws)
    draw.seed = static_cast<std::int64_t>(seed_generator.bits());
  const std::vector<nisica::Matrix<float>> patch_sets = images.sample_patches(true, draws);
  const auto compute_coefficients = [&](std::size_t set_index) {
    const RealMatrix patches = patch_sets[set_index].cast<double>();
    return fourier.forward(prefilter.forward(patches, thread_count), thread_count);
  };
  const ComplexMatrix train = compute_coefficients(0);
  const auto whitening = nisica::whiten(train, {.threads = thread_count});
  if (whitening.outputs() < 2) {
    throw nisica::InvalidInput(
        "the patches' Fourier coefficients have rank 1, and must have at least rank 2");
  }

  const RealMatrix white_basis = make_real_form(whitening.mixing());
  return {
      .train = whitening.forward(train, thread_count),
      .test = whitening.forward(compute_coefficients(1), thread_count),
      .from_pixels = make_real_form(whitening.unmixing()) *
                     RealMatrix(view_as_real(fourier.forward(prefilter.unmixing(), thread_count))),
      .to_pixels = prefilter.inverse(fourier.inverse(view_as_complex(white_basis), thread_count),
                                     thread_count)};
}

} // namespace complex_study
