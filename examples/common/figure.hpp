// Declarative figure descriptions, and their translation to gnuplot scripts and data.
#pragma once

#include <nisica/core.hpp>

#include <optional>
#include <string>
#include <vector>

namespace example {

using nisica::Index;
using Values = nisica::Vector<double>;

/// A `trace` is a thin line. `bars` are grouped by category; `histogram` fills the bin centered on
/// each x.
enum class Style { line, trace, dashed, points, dots, line_points, bars, histogram };

/// Okabe and Ito's palette, which is colorblind-safe. `automatic` cycles through it.
enum class Color { automatic, blue, orange, green, vermilion, purple, sky, yellow, black, gray };

struct Series {
  /// The legend entry; an empty name has none.
  std::string name{};
  /// Defaults to 0, 1, 2, ... if empty. Points with a non-finite y are skipped.
  Values x{};
  Values y{};
  Style style = Style::line;
  Color color = Color::automatic;
  /// The error bars' half lengths, if any.
  Values error{};
};

struct Axis {
  /// Includes the unit, as in "Rate (bits per component)".
  std::string label{};
  std::optional<double> min{};
  std::optional<double> max{};
  bool is_logarithmic = false;
  /// The distance between ticks.
  std::optional<double> tick_step{};
  /// Tick labels for the positions 0, 1, 2, ...
  std::vector<std::string> categories{};
};

struct Plot {
  std::string title{};
  Axis x{};
  Axis y{};
  std::vector<Series> series{};
  /// The arguments of gnuplot's `set key`: "top left", "below", ...
  std::string legend_position = "top right";
  /// Whether a unit has the same length on both axes.
  bool has_equal_scales = false;
};

struct Figure {
  /// The stem of the file names.
  std::string name{};
  std::string caption{};
  std::vector<Plot> panels{};
  /// The column count of the panel grid; 0 means a single row.
  Index column_count = 0;
  /// The figure's width and the height of one row of panels, in pixels.
  Index width = 960;
  Index row_height = 340;
};

/// A grid of patches. Zero is mid-gray, and each group is scaled to its largest magnitude.
struct Mosaic {
  std::string name{};
  std::string caption{};
  /// One patch per column, channel by channel and row by row. Three channels are shown as RGB;
  /// for any other channel count, the last, middle and first channels are.
  nisica::Matrix<double> patches{};
  Index height = 0;
  Index width = height;
  /// The number of groups per row; 0 makes the mosaic approximately square.
  Index column_count = 0;
  /// The number of consecutive patches that share a cell and a scale, such as 2 for complex parts.
  Index group_size = 1;
  /// Whether all patches share one scale.
  bool has_common_scale = false;
  /// The maximum width in pixels. Narrow mosaics are laid out side by side on the page.
  Index max_width = 960;
};

/// Values over two axes, as colors.
struct Heatmap {
  std::string name{};
  std::string caption{};
  /// Row 0 is at the bottom. The cells evenly cover both axes, which must have a `min` and a `max`.
  nisica::Matrix<double> values{};
  Axis x{};
  Axis y{};
  Axis color{};
  Index width = 960;
  Index height = 260;
};

/// `gnuplot NAME.gp > NAME.svg`, or .png for a mosaic or a heatmap, renders it from the data in
/// NAME.dat.
struct GnuplotInput {
  std::string script;
  std::string data;
};

GnuplotInput make_gnuplot_input(const Figure& figure);
GnuplotInput make_gnuplot_input(const Mosaic& mosaic);
GnuplotInput make_gnuplot_input(const Heatmap& heatmap);

} // namespace example
