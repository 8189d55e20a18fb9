// The study's results, and their serialization to results.json.
#pragma once

#include "artifacts.hpp"
#include "evaluation.hpp"
#include "fits.hpp"
#include "shapes.hpp"

#include <common/page.hpp>

#include <functional>
#include <vector>

namespace complex_study {

/// A model whose sources are sorted by rank.
struct ModelResult : FittedModel {
  Evaluation evaluation{};
  RealMatrix filters{};
  RealMatrix features{};
  ArtifactPartition partition{};
  /// These two cover only `partition.regular_ranks`.
  Shapes filter_shapes{};
  Shapes feature_shapes{};
  /// The overlap of each source's plane with the nearest plane of the circular model.
  nisica::Vector<double> overlaps{};

  /// Returns `statistic` of each source that is not a wrap-around artifact.
  nisica::Vector<double>
  map_regular_sources(const std::function<double(const SourceDistribution&)>& statistic) const;
};

/// The results for one treatment of the patch boundary.
struct Results {
  /// The key among the claims in results.json, and the label on the page.
  std::string key{};
  std::string title{};
  /// Indexed by ModelIndex.
  std::vector<ModelResult> models{};
  /// The singular values of E[z zᵀ] for the white coefficients.
  nisica::Vector<double> pseudo_covariance{};

  Index get_component_count() const { return pseudo_covariance.size(); }
  bool has_model(ModelIndex index) const { return index < std::ssize(models); }
  /// Returns the change in multi-information from the whitened data, on the training set.
  double compute_information_change(const ModelResult& model) const {
    return model.evaluation.marginal_entropy - models[whitened].evaluation.marginal_entropy;
  }
};

/// The plain DFT's results, followed by the periodic component's unless --no-periodic is given.
using Analyses = std::vector<Results>;

Analyses run_analyses(const example::StudyImages& images, const Options& options,
                      example::ProgressLog& progress);

example::Json make_results_json(const Analyses& analyses, const Options& options);

} // namespace complex_study
