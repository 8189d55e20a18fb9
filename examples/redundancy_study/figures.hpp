// Figures 1 to 9, numbered as in the paper.
#pragma once

#include "analysis.hpp"

#include <common/page.hpp>

namespace redundancy {

/// Figure 1.
void add_bases(example::Page& page, const Analyses& analyses, const Options& options);
/// Figure 2.
void add_reduction_figure(example::Page& page, const Analyses& analyses, const Options& options);
/// Figure 3.
void add_patch_size_figure(example::Page& page, const Analyses& analyses);
/// Figure 4.
void add_shuffle_figure(example::Page& page, const Analyses& analyses);
/// Figures 5 to 8.
void add_coding_figures(example::Page& page, const Analyses& analyses, const Options& options);
/// Figure 9.
void add_samples(example::Page& page, const Analyses& analyses, const Options& options);

/// Returns a row of panels for each function, with one panel per analysis, titled with its name.
template <std::invocable<const Analysis&>... MakePanel>
std::vector<example::Plot> make_panels(const Analyses& analyses, const MakePanel&... make_panel) {
  std::vector<example::Plot> plots;
  const auto add_row = [&](const auto& make_row_panel) {
    for (const Analysis& analysis : analyses) {
      plots.push_back(make_row_panel(analysis));
      plots.back().title = analysis.get_title() + plots.back().title;
    }
  };
  (add_row(make_panel), ...);
  return plots;
}

} // namespace redundancy
