#include "results.hpp"

#include "units.hpp"

#include <nlohmann/json.hpp>

#include <array>
#include <fstream>

namespace separate {

using example::Json;

namespace {

Json make_json_array(const nisica::Vector<double>& values) {
  return std::vector(values.data(), values.data() + values.size());
}

/// Returns the results.json of the run that wrote `model_path`, or a value without members.
Json read_model_results(const std::filesystem::path& model_path) {
  if (model_path.filename() != "model.npy") return {};
  return Json::parse(std::ifstream(model_path.parent_path() / example::results_file_name), nullptr,
                     false);
}

} // namespace

Json make_results_json(const Separation& separation, const Options& options) {
  const Recording& recording = separation.recording;
  Json results = {{"channels", recording.rows()},
                  {"samples", recording.cols()},
                  {"time_axis", recording.time_axis},
                  {"epochs", recording.epoch_count},
                  {"sample_rate", recording.sample_rate > 0 ? Json(recording.sample_rate) : Json()},
                  {"components", separation.explained_variance.size()},
                  {"explained_variance", make_json_array(separation.explained_variance)},
                  {"stability", make_json_array(separation.stability)},
                  {"restart_stability", make_json_array(separation.restart_stability)},
                  {"skipped", Json::array()},
                  {"removed", options.removed_components},
                  {"seed", options.seed},
                  {"notes", recording.notes}};
  for (const auto [begin, end] : separation.skipped_ranges)
    results["skipped"].push_back({begin, end});
  for (const Channel& channel : recording.channels) {
    results["channel_names"].push_back(channel.name);
    results["channel_units"].push_back(channel.unit);
  }
  for (Index index = 0; const Channel& channel : separation.reference_channels)
    results["reference_correlations"][channel.name] =
        make_json_array(separation.reference_correlations.col(index++));
  if (const auto& fit = separation.convolutive_fit) {
    results["frame_length"] = fit->frame_length;
    if (fit->report)
      results.update({{"method", "iva"},
                      {"rank", fit->report->rank},
                      {"iterations", fit->report->iterations}});
  }
  if (const auto& report = separation.report) {
    constexpr std::array violation_names{"none", "convolution", "drift", "dependence"};
    results.update(
        {{"method", options.method},
         {"rank", report->rank},
         {"converged", report->converged()},
         {"iterations", report->iterations},
         {"gradient_norm", report->gradient_norm},
         {"gaussian_components", report->gaussian_components},
         {"ambiguous_components", report->ambiguous_components},
         {"separation_errors", make_json_array(report->separation_errors)},
         {"model_violation", violation_names.at(static_cast<std::size_t>(report->model_violation))},
         {"samples_left_out", report->left_out}});
  }
  return results;
}

std::string replace_invalid_utf8(const std::string& text) {
  return Json::parse(Json(text).dump(-1, ' ', false, Json::error_handler_t::replace));
}

std::vector<std::string> get_channel_labels(const std::vector<Channel>& channels) {
  std::vector<std::string> labels(channels.size());
  for (std::size_t index = 0; index < channels.size(); ++index) {
    const std::string& name = channels[index].name;
    labels[index] = name.empty() ? std::to_string(index) : replace_invalid_utf8(name);
  }
  return labels;
}

void check_model_rate(const std::filesystem::path& model_path, double sample_rate) {
  const Json results = read_model_results(model_path);
  if (!results.contains("sample_rate") || !results["sample_rate"].is_number()) return;
  check_input(results["sample_rate"] == sample_rate, "--model: the recording's sample rate, ",
              sample_rate, " Hz, must equal the model's, ", results["sample_rate"].get<double>(),
              " Hz");
}

std::vector<std::string> read_model_channel_names(const std::filesystem::path& model_path) {
  const Json results = read_model_results(model_path);
  return results.contains("channel_names")
             ? results["channel_names"].get<std::vector<std::string>>()
             : std::vector<std::string>();
}

nisica::Vector<double> find_model_unit_factors(const std::filesystem::path& model_path,
                                               const std::vector<Channel>& channels) {
  const Json results = read_model_results(model_path);
  nisica::Vector<double> factors = nisica::Vector<double>::Zero(std::ssize(channels));
  if (!results.contains("channel_units") || results["channel_units"].size() != channels.size())
    return factors;
  for (std::size_t index = 0; index < channels.size(); ++index) {
    const std::string unit = results["channel_units"][index];
    if (unit.empty() || channels[index].unit.empty()) continue;
    const std::optional<double> factor = find_conversion_factor(channels[index].unit, unit);
    check_input(factor.has_value(), "--model: the unit of channel ", index, ", '",
                channels[index].unit, "', must be convertible to the model's, '", unit, "'");
    factors(static_cast<Index>(index)) = factor.value_or(0);
  }
  return factors;
}

void check_model_channels(const std::filesystem::path& model_path,
                          const std::vector<Channel>& channels) {
  const std::vector<std::string> names = read_model_channel_names(model_path);
  const std::vector<std::string> labels = get_channel_labels(channels);
  check_input(labels == names || !std::ranges::is_permutation(labels, names),
              "--model: the recording has the model's channels in another order, and must have "
              "them in the same");
  for (std::size_t index = 0; index < std::min(names.size(), channels.size()); ++index) {
    const std::string name = replace_invalid_utf8(channels[index].name);
    check_input(name.empty() || names[index].empty() || name == names[index], "--model: channel ",
                index, ", '", name, "', must be '", names[index], "' as in '",
                (model_path.parent_path() / example::results_file_name).string(),
                "'; if only the names differ, copy model.npy to another directory");
  }
}

} // namespace separate
