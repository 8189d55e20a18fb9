#include <common/figure.hpp>
#include <common/gnuplot.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <sstream>
#include <stdexcept>

namespace example {
namespace {

const char* get_color_code(Color color, std::size_t series_index) {
  static constexpr std::array codes = {"'#0072B2'", "'#E69F00'", "'#009E73'",
                                       "'#D55E00'", "'#CC79A7'", "'#56B4E9'",
                                       "'#F0E442'", "'#000000'", "'#999999'"};
  return codes[color == Color::automatic ? series_index % codes.size() : std::size_t(color) - 1];
}

void write_axis(std::ostream& script, const char* name, const Axis& axis, bool includes_zero) {
  script << "set " << name << "label " << quote_for_gnuplot(axis.label) << '\n';
  script << (axis.is_logarithmic ? "set" : "unset") << " logscale " << name << '\n';

  const auto category_count = static_cast<double>(axis.categories.size());
  const auto write_limit = [&](std::optional<double> explicit_limit, double category_limit,
                               const char* zero_constraint) {
    if (explicit_limit || category_count > 0) script << explicit_limit.value_or(category_limit);
    if (!explicit_limit && category_count == 0)
      script << (includes_zero && !axis.is_logarithmic ? zero_constraint : "*");
  };
  script << "set " << name << "range [";
  write_limit(axis.min, -0.6, "*<0");
  script << ':';
  write_limit(axis.max, category_count - 0.4, "0<*");

  script << "]\nunset " << name << "tics\nset " << name << "tics out nomirror scale 0.5 ";
  for (std::size_t i = 0; i < axis.categories.size(); ++i)
    script << (i == 0 ? "(" : ", ") << quote_for_gnuplot(axis.categories[i]) << ' ' << i;
  if (category_count > 0) script << ')';
  if (category_count == 0) axis.tick_step ? script << *axis.tick_step : script << "autofreq";
  if (axis.is_logarithmic) script << " format '%g'";
  script << '\n';
}

/// Appends a series to the data as gnuplot data block `block_index`.
void write_block(std::ostream& data, const Series& series, Index block_index) {
  const auto has_valid_size = [&](const Values& other) {
    return other.size() == 0 || other.size() == series.y.size();
  };
  if (series.y.size() == 0 || !has_valid_size(series.x) || !has_valid_size(series.error))
    throw std::logic_error("make_gnuplot_input: series '" + series.name +
                           "' must have a nonempty y, and x and error of the same size or empty");
  data << "# block " << block_index << ", " << quote_for_gnuplot(series.name) << ": x y"
       << (series.error.size() > 0 ? " error\n" : "\n");
  for (Index i = 0; i < series.y.size(); ++i) {
    data << (series.x.size() > 0 ? series.x(i) : static_cast<double>(i)) << ' ';
    std::isfinite(series.y(i)) ? data << series.y(i) : data << "NaN";
    if (series.error.size() > 0) data << ' ' << series.error(i);
    data << '\n';
  }
  data << "\n\n";
}

/// Returns gnuplot's `with` clause. Markers vary with the index, so color is never the only cue.
std::string format_style(Style style, std::size_t series_index) {
  static constexpr std::array point_types = {"7", "5", "9", "13", "11", "6", "4", "8"};
  const std::string marker =
      std::string(" pointsize 0.6 pointtype ") + point_types[series_index % point_types.size()];
  switch (style) {
  case Style::line: return "lines linewidth 1.5";
  case Style::trace: return "lines linewidth 0.8";
  case Style::dashed: return "lines linewidth 1.5 dashtype 2";
  case Style::points: return "points" + marker;
  case Style::dots: return "points pointsize 0.2 pointtype 7";
  case Style::line_points: return "linespoints linewidth 1.5" + marker;
  case Style::bars: return "boxes fillstyle solid 1 noborder";
  case Style::histogram: return "boxes fillstyle transparent solid 0.55 noborder";
  }
  return "";
}

void write_plot(std::ostream& script, std::ostream& data, const std::string& data_file,
                const Plot& plot, Index& block_index) {
  script << "\nset title " << quote_for_gnuplot(plot.title) << " offset 0,-0.6\n";
  write_axis(script, "x", plot.x, false);
  write_axis(script, "y", plot.y, std::ranges::any_of(plot.series, [](const Series& series) {
               return series.style == Style::bars || series.style == Style::histogram;
             }));
  script << "set key default\nset key " << plot.legend_position << " samplen 2\n";
  script << "set size " << (plot.has_equal_scales ? "ratio -1" : "noratio") << "\nplot ";

  const auto bar_count =
      static_cast<double>(std::ranges::count(plot.series, Style::bars, &Series::style));
  double bar_index = 0;
  for (std::size_t i = 0; i < plot.series.size(); ++i) {
    const Series& series = plot.series[i];
    write_block(data, series, block_index);
    std::ostringstream source;
    source << data_file << " index " << block_index++ << " using ";
    const bool is_bar = series.style == Style::bars;
    is_bar ? source << "($1 + " << 0.8 * ((bar_index++ + 0.5) / bar_count - 0.5) << "):2"
           : source << "1:2";

    const char* color = get_color_code(series.color, i);
    script << (i == 0 ? "" : ", \\\n     ") << source.str();
    if (is_bar) script << ":(" << 0.75 / bar_count << ')';
    script << " with " << format_style(series.style, i) << " linecolor rgb " << color << " title "
           << quote_for_gnuplot(series.name);
    if (series.error.size() == 0) continue;
    script << ", \\\n     " << source.str() << ":3 with yerrorbars pointsize 0 linecolor rgb "
           << (is_bar ? "'black'" : color) << " notitle";
  }
  script << '\n';
}

} // namespace

GnuplotInput make_gnuplot_input(const Figure& figure) {
  const Index panel_count = std::ssize(figure.panels);
  if (panel_count == 0)
    throw std::logic_error("make_gnuplot_input: figure '" + figure.name + "' must have a panel");
  const Index column_count = figure.column_count > 0 ? figure.column_count : panel_count;
  const Index row_count = (panel_count + column_count - 1) / column_count;

  std::ostringstream script;
  std::ostringstream data;
  data.precision(8);
  script << "# gnuplot " << figure.name << ".gp > " << figure.name << ".svg\n"
         << "set encoding utf8\n"
         << "set terminal svg size " << figure.width << ',' << row_count * figure.row_height
         << " dynamic noenhanced font 'sans-serif,13' background 'white'\n"
         << "set pointintervalbox 0.001\n" // 0 would mean the default, a blank disc
         << "set clip two\n"
         << "set border 3 linecolor rgb '#444444'\n"
         << "set grid ytics linetype 1 linecolor rgb '#e8e8e8'\n"
         << "set multiplot layout " << row_count << ',' << column_count << '\n';
  Index block_index = 0;
  for (const Plot& plot : figure.panels)
    write_plot(script, data, quote_for_gnuplot(figure.name + ".dat"), plot, block_index);
  script << "unset multiplot\n";
  return {script.str(), data.str()};
}

GnuplotInput make_gnuplot_input(const Heatmap& heatmap) {
  const auto format_position = [](const Axis& axis, int column, Index count) {
    std::ostringstream text;
    text << '(' << axis.min.value() << " + ($" << column << " + 0.5) * "
         << (axis.max.value() - axis.min.value()) / static_cast<double>(count) << ')';
    return text.str();
  };
  std::ostringstream script;
  script << "# gnuplot " << heatmap.name << ".gp > " << heatmap.name << ".png\n"
         << "set encoding utf8\nunset key\nset palette cubehelix\n"
         << "set terminal pngcairo size " << heatmap.width << ',' << heatmap.height
         << " noenhanced font 'sans-serif,10'\n";
  write_axis(script, "x", heatmap.x, false);
  write_axis(script, "y", heatmap.y, false);
  write_axis(script, "cb", heatmap.color, false);
  script << "plot " << quote_for_gnuplot(heatmap.name + ".dat") << " matrix using "
         << format_position(heatmap.x, 1, heatmap.values.cols()) << ':'
         << format_position(heatmap.y, 2, heatmap.values.rows()) << ":3 with image\n";
  std::ostringstream data;
  data << heatmap.values.format({3, Eigen::DontAlignCols}) << '\n';
  return {script.str(), data.str()};
}

} // namespace example
