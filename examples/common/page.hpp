// A program's report: index.html, results.json and the figures.
#pragma once

#include <common/figure.hpp>
#include <common/format.hpp>
#include <common/output_directory.hpp>

#include <nlohmann/json_fwd.hpp>

#include <string>
#include <vector>

namespace example {

using Json = nlohmann::ordered_json;

struct Table {
  std::string caption{};
  std::vector<std::string> header{};
  /// The first cell of a row is its header.
  std::vector<std::vector<std::string>> rows{};
  /// Whether the cells hold sentences, which are left-aligned and wrapped, rather than numbers.
  bool has_text_cells = false;
};

struct Setting {
  std::string name;
  std::string value;
};

struct Thumbnail {
  /// Of a staged image.
  std::string file_name;
  std::string caption;
  /// The name of the figure that it links to.
  std::string figure_name;
};

/// An HTML page, built in reading order. All arguments are plain text, and are escaped.
class Page {
public:
  /// The page stages its files in `output`, which must outlive it.
  Page(const OutputDirectory& output, std::string title);

  void add_heading(const std::string& text);
  void add_paragraph(const std::string& text);
  void add_table(const Table& table);
  /// These three render immediately, into the figure directory.
  void add_figure(const Figure& figure);
  void add_mosaic(const Mosaic& mosaic);
  void add_heatmap(const Heatmap& heatmap);
  /// Adds a grid of images that are `width` pixels wide.
  void add_gallery(const std::vector<Thumbnail>& thumbnails, Index width);
  /// Adds a player for an output file.
  void add_audio(const std::string& file_name);
  /// Adds the final section, which lists the run's settings.
  void add_settings(const std::vector<Setting>& settings);

  /// Stages index.html, and `results` as results.json.
  void write_files(const Json& results) const;

private:
  void render_figure(const GnuplotInput& input, const std::string& name,
                     const std::string& extension, const std::string& caption, Index width);
  void write_text(const std::string& file_name, const std::string& text) const;

  const OutputDirectory& output_;
  std::string title_;
  std::string body_;
};

} // namespace example
