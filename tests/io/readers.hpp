// Passes a file to every reader, for the mutation test and the fuzzer.
#pragma once

#include <nisica/io/density.hpp>
#include <nisica/io/image_files.hpp>
#include <nisica/io/model.hpp>
#include <nisica/io/npy.hpp>

namespace support {

/// The types of the saved densities among the fixtures, which are the fuzzer's initial corpus.
using FixtureMixture = nisica::Mixture<nisica::GaussianScaleMixture>;
using FixtureFactorial =
    nisica::Transformed<nisica::LinearMap<>, nisica::Factorial<nisica::LogSpline>>;

/// Returns the number of readers that accept the file. Exceptions other than InvalidInput
/// propagate.
inline int count_accepting_readers(const std::filesystem::path& path) {
  const auto count_success = [](const auto& read) {
    try {
      read();
      return 1;
    } catch (const nisica::InvalidInput&) {
      return 0;
    }
  };
  return count_success([&] { nisica::load_npy<nisica::Complex>(path, {}, 1); }) +
         count_success([&] { nisica::load_model(path); }) +
         count_success([&] { nisica::load_density<FixtureMixture>(path); }) +
         count_success([&] { nisica::load_density<FixtureFactorial>(path); }) +
         count_success([&] { nisica::read_image(path); });
}

} // namespace support
