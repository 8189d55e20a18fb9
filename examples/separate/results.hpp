// The contents of results.json.
#pragma once

#include "separation.hpp"

#include <common/page.hpp>

#include <filesystem>
#include <string>
#include <vector>

namespace separate {

example::Json make_results_json(const Separation& separation, const Options& options);

/// Replaces each invalid byte by U+FFFD. An SVG file with such a byte would not be displayed.
std::string replace_invalid_utf8(const std::string& text);

/// Returns each channel's name with invalid UTF-8 replaced, or its index if it has no name.
std::vector<std::string> get_channel_labels(const std::vector<Channel>& channels);

/// A saved model has no channel names, but the results.json beside it does. Throws if a name there
/// differs from the name of the same entry of `channels`.
void check_model_channels(const std::filesystem::path& model_path,
                          const std::vector<Channel>& channels);

/// The same for the sample rate, which the filters of a convolutive model depend on.
void check_model_rate(const std::filesystem::path& model_path, double sample_rate);

/// Returns the channel names in the results.json beside `model_path`, if there is one.
std::vector<std::string> read_model_channel_names(const std::filesystem::path& model_path);

/// Returns, for each channel, the factor from its unit to the model's, or 0 unless both are stated.
/// Throws if they are incompatible.
nisica::Vector<double> find_model_unit_factors(const std::filesystem::path& model_path,
                                               const std::vector<Channel>& channels);

} // namespace separate
