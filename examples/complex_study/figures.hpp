// The study's figures. Numbers 1 to 5 are the paper's. Each `title` starts a caption, as in
// "Figure 1. The circular model".
#pragma once

#include "results.hpp"

#include <string>

namespace complex_study {

/// Adds the top-ranked filters that are not artifacts, and their features. `name` starts the names
/// of the files.
void add_mosaics(const ModelResult& model, const std::string& name, const std::string& title,
                 Index patch_size, example::Page& page);
/// Adds the top-ranked wrap-around artifacts, if there are any.
void add_artifact_mosaic(const ModelResult& model, const std::string& title, Index patch_size,
                         example::Page& page);

example::Figure make_modulus_figure(const ModelResult& model, const std::string& title);
example::Figure make_phase_figure(const ModelResult& model, const std::string& title);
example::Figure make_alignment_figure(const ModelResult& model, const std::string& title);
example::Figure make_noncircularity_figure(const Analyses& analyses, const std::string& title);
example::Figure make_gabor_figure(const Results& results, const std::string& title);

} // namespace complex_study
