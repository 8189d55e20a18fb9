#include "tables.hpp"

#include "published.hpp"

#include <nlohmann/json.hpp>

#include <cmath>
#include <functional>
#include <utility>

namespace redundancy {
namespace {

using example::format_fixed;
using Formula = std::function<Values(const Analysis&)>;

/// Builds a table with two columns per analysis: this run's values and the paper's.
class ComparisonTable {
public:
  /// `topic` selects the published values.
  ComparisonTable(const Analyses& analyses, std::string topic, std::string caption,
                  bool has_parameter_counts = false)
      : analyses_(analyses), topic_(std::move(topic)), table_{std::move(caption), {""}} {
    for (const Analysis& analysis : analyses) {
      table_.header.insert(table_.header.end(), {analysis.get_title(), "Paper"});
      if (has_parameter_counts) table_.header.emplace_back("Parameters");
    }
  }

  const example::Table& get_table() const { return table_; }

  /// `counted_model` names the model whose parameter count follows, if the table has that column.
  void add_row(const std::string& name, const Formula& formula, int decimal_count = 4,
               const std::optional<std::string>& counted_model = {}) {
    std::vector<std::string> row{name};
    const auto paper = published_values.find(topic_ + ' ' + name);
    for (const Analysis& analysis : analyses_) {
      const RepeatStatistics statistics(formula(analysis));
      row.push_back(std::isnan(statistics.standard_deviation)
                        ? format_fixed(statistics.mean, decimal_count)
                        : example::format_with_error(statistics.mean, statistics.standard_deviation,
                                                     decimal_count));
      row.push_back(paper == published_values.end()
                        ? ""
                        : format_fixed(analysis.is_gray ? paper->second.gray : paper->second.color,
                                       decimal_count));
      if (!counted_model) continue;
      row.push_back(counted_model->empty() ? ""
                                           : example::format_count(std::lround(
                                                 analysis[*counted_model + "/parameters"](0))));
    }
    table_.rows.push_back(row);
  }

private:
  const Analyses& analyses_;
  std::string topic_;
  example::Table table_;
};

Formula make_value_formula(const std::string& metric_name) {
  return [=](const Analysis& analysis) { return analysis[metric_name]; };
}

/// The difference is taken per repeat, so that its standard deviation is that of paired values.
Formula make_difference_formula(const std::string& minuend, const std::string& subtrahend,
                                const std::string& measure) {
  return [=](const Analysis& analysis) -> Values {
    return analysis[minuend + '/' + measure] - analysis[subtrahend + '/' + measure];
  };
}

example::Json make_json_array(const Values& values) {
  return std::vector(values.begin(), values.end());
}

} // namespace

std::string format_summary(const Analysis& analysis, const Options& options) {
  const std::string prefix = options.estimator + '/';
  const auto format_difference = [&](const std::string& minuend, const std::string& subtrahend,
                                     const std::string& measure) {
    return format_fixed(make_difference_formula(minuend, subtrahend, measure)(analysis).mean());
  };
  return analysis.get_title() + ": random whitening changes the multi-information by " +
         format_difference(prefix + "RND", prefix + "PIX", "entropy") +
         " bits per component, and ICA by a further " +
         format_difference(prefix + "ICA", prefix + "RND", "entropy") + ", which is " +
         format_fixed(analysis[prefix + "ica_gain_percent"].mean(), 1) +
         "% of the total. Against ICA, held-out log-loss changes by " +
         format_difference("SSD", prefix + "ICA", "log_loss") +
         " with the spherical model and by " + format_difference("Lp", prefix + "ICA", "log_loss") +
         " with the Lp-spherical one. Within that model, learned filters in place of random ones "
         "account for " +
         format_difference("Lp", "Lp_RND", "log_loss") + ".";
}

example::Table make_entropy_table(const Analyses& analyses, const Options& options) {
  ComparisonTable table(
      analyses, "entropy",
      "Table 1. Changes in multi-information, in bits per component, DC included: mean ± standard "
      "deviation over the repeats. The gain of X is (X − RND) / (X − PIX). The paper's values are "
      "for 7 × 7 patches of its own, different images.");
  const std::string prefix = options.estimator + '/';
  table.add_row("RND − PIX", make_difference_formula(prefix + "RND", prefix + "PIX", "entropy"));
  for (const std::string name : {"SYM", "PCA", "ICA", "RF"})
    table.add_row(name + " − RND",
                  make_difference_formula(prefix + name, prefix + "RND", "entropy"));
  for (const std::string name : {"SYM", "PCA", "ICA", "RF"}) {
    const Formula numerator = make_difference_formula(prefix + name, prefix + "RND", "entropy");
    const Formula denominator = make_difference_formula(prefix + name, prefix + "PIX", "entropy");
    const auto compute_gain = [&](const Analysis& analysis) -> Values {
      return 100 * numerator(analysis).cwiseQuotient(denominator(analysis));
    };
    table.add_row(name + " gain (%)", compute_gain, 2);
  }
  return table.get_table();
}

example::Table make_log_loss_table(const Analyses& analyses, const Options& options) {
  ComparisonTable table(
      analyses, "log_loss",
      "Table 2A. Held-out log-loss, in bits per AC component at unit variance; lower is better. "
      "Parameters are those fitted after whitening, which all models share. The last row is what "
      "learned filters add once contrast is normalized.",
      true);
  const std::string prefix = options.estimator + '/';
  table.add_row("RND", make_value_formula(prefix + "RND/log_loss"), 4, prefix + "RND");
  using Row = std::pair<std::string, std::string>;
  for (const auto& [name, key] : {Row{"SYM", prefix + "SYM"},
                                  {"PCA", prefix + "PCA"},
                                  {"ICA", prefix + "ICA"},
                                  {"SSD", "SSD"},
                                  {"Lp(RND)", "Lp_RND"},
                                  {"Lp(ICA)", "Lp_ICA"},
                                  {"Lp", "Lp"},
                                  {"Lp-nested", "Lp_nested"},
                                  {"Mixture", "mixture"}})
    table.add_row(name + " − RND", make_difference_formula(key, prefix + "RND", "log_loss"), 4,
                  key);
  table.add_row("Lp − Lp(RND)", make_difference_formula("Lp", "Lp_RND", "log_loss"), 4, "");
  return table.get_table();
}

example::Table make_goodness_table(const Analyses& analyses, const Options& options) {
  ComparisonTable table(analyses, "goodness",
                        "Table 2B. DLL is the held-out log-loss minus the fitted model's entropy, "
                        "in bits per AC component. An exponent or a p of 2 is Gaussian or "
                        "spherical, and 1 is Laplacian; exponents are means over the components.");
  const std::string prefix = options.estimator + '/';
  for (const std::string name : {"RND", "SYM", "PCA", "ICA"})
    table.add_row(name + ": DLL", make_value_formula(prefix + name + "/dll"));
  for (const std::string name : {"RND", "SYM", "PCA", "ICA"})
    table.add_row(name + ": exponent", make_value_formula(prefix + name + "/exponent"));
  table.add_row("Lp(RND): p", make_value_formula("Lp_RND/p"));
  table.add_row("Lp(ICA): p", make_value_formula("Lp_ICA/p"));
  table.add_row("Lp: p", make_value_formula("Lp/p"));
  return table.get_table();
}

example::Table make_estimator_table(const Analyses& analyses) {
  example::Table table{"Table 3. The same filters under five entropy estimators, in bits per AC "
                       "component, on the first repeat. The first three fit an exponential power; "
                       "the quantization intercept and the spacing estimator assume no family.",
                       {""}};
  for (const EstimatorRow& row : analyses[0].figure_data.estimators)
    table.rows.push_back({row.name});
  const auto format_cell = [](double bits) {
    return std::isnan(bits) ? "too many duplicate patches" : format_fixed(bits, 4);
  };
  for (const Analysis& analysis : analyses) {
    table.header.push_back(analysis.get_title() + ": PCA − RND");
    table.header.push_back(analysis.get_title() + ": ICA − RND");
    for (auto cells = table.rows.begin();
         const EstimatorRow& row : analysis.figure_data.estimators) {
      cells->insert(cells->end(), {format_cell(row.pca), format_cell(row.ica)});
      ++cells;
    }
  }
  return table;
}

example::Json make_results_json(const Analyses& analyses, const Options& options) {
  using Pointer = example::Json::json_pointer;
  example::Json json;
  for (const Analysis& analysis : analyses) {
    example::Json entry_json{{"dimensions", analysis.dimension_count}};
    example::Json standard_deviations;
    for (const auto& entry : analysis.repeats[0]) {
      const RepeatStatistics statistics(analysis[entry.first]);
      entry_json[Pointer('/' + entry.first)] = statistics.mean;
      standard_deviations[Pointer('/' + entry.first)] = statistics.standard_deviation;
    }
    if (options.repeat_count > 1) entry_json["spread"] = standard_deviations;
    for (const EstimatorRow& row : analysis.figure_data.estimators)
      entry_json["entropy_minus_RND_by_estimator"][row.name] = {{"PCA", row.pca}, {"ICA", row.ica}};
    if (!options.tables_only) {
      entry_json["entropy_minus_PIX_by_patch"] = {{"side", make_json_array(analysis.sweep.sides)},
                                                  {"RND", make_json_array(analysis.sweep.random)},
                                                  {"ICA", make_json_array(analysis.sweep.ica)}};
    }
    json[analysis.get_key()] = entry_json;
  }
  json["settings"] = {{"patch", options.patch_size},
                      {"repeats", options.repeat_count},
                      {"train", options.training_sample_count},
                      {"test", options.test_sample_count},
                      {"estimator", options.estimator},
                      {"solver", options.solver},
                      {"seed", options.seed}};
  return json;
}

} // namespace redundancy
