#include <common/gnuplot.hpp>
#include <common/page.hpp>

#include <nisica/io/file.hpp>

#include <nlohmann/json.hpp>

#include <utility>

namespace example {
namespace {

constexpr const char* style_sheet = R"(
body { font: 16px/1.5 system-ui, sans-serif; color: #1a1a1a; background: white;
       max-width: 1000px; margin: 2em auto; padding: 0 1em; }
h2 { margin-top: 2em; border-bottom: 1px solid #ddd; }
figure { display: inline-block; vertical-align: top; max-width: 100%; margin: 1em 16px 1em 0; }
img { max-width: 100%; }
img[src$=".png"] { image-rendering: pixelated; }
.gallery a { display: inline-block; margin: 4px; text-align: center; font-size: 14px; }
.gallery a img { display: block; image-rendering: auto; }
figcaption, caption { font-size: 14px; color: #444; text-align: left; }
.table { overflow-x: auto; margin: 1.5em 0; }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums; }
caption { padding-bottom: 0.5em; }
th, td { padding: 0.25em 0.7em; border-bottom: 1px solid #e4e4e4; text-align: right; }
td { white-space: nowrap; }
thead th { font-size: 13px; border-bottom: 2px solid #444; vertical-align: bottom; }
th:first-child { text-align: left; }
tbody th { font-weight: normal; white-space: nowrap; }
.text td, .text th { white-space: normal; text-align: left; vertical-align: top; }
dl { display: grid; grid-template-columns: max-content 1fr; gap: 0.2em 1.5em; }
dt { font-weight: 600; }
dd { margin: 0; overflow-wrap: anywhere; }
a { color: #0072B2; }
)";

std::string escape_html(const std::string& text) {
  std::string html;
  for (const char character : text) {
    switch (character) {
    case '&': html += "&amp;"; break;
    case '<': html += "&lt;"; break;
    case '>': html += "&gt;"; break;
    case '"': html += "&quot;"; break;
    default: html += character;
    }
  }
  return html;
}

std::string make_element(const std::string& tag, const std::string& text) {
  return '<' + tag + '>' + escape_html(text) + "</" + tag + ">\n";
}

std::string make_link(const std::string& target, const std::string& text) {
  return "<a href=\"" + escape_html(target) + "\">" + escape_html(text) + "</a>";
}

} // namespace

Page::Page(const OutputDirectory& output, std::string title)
    : output_(output), title_(std::move(title)) {}

void Page::add_heading(const std::string& text) { body_ += make_element("h2", text); }

void Page::add_paragraph(const std::string& text) { body_ += make_element("p", text); }

void Page::add_table(const Table& table) {
  body_ += table.has_text_cells ? "<div class=\"table text\">" : "<div class=\"table\">";
  body_ += "<table>\n" + make_element("caption", table.caption) + "<thead><tr>\n";
  for (const std::string& cell : table.header) body_ += make_element("th", cell);
  body_ += "</tr></thead>\n<tbody>\n";
  for (const std::vector<std::string>& row : table.rows) {
    body_ += "<tr>\n";
    for (std::size_t i = 0; i < row.size(); ++i)
      body_ += make_element(i == 0 ? "th" : "td", row[i]);
    body_ += "</tr>\n";
  }
  body_ += "</tbody></table></div>\n";
}

void Page::add_figure(const Figure& figure) {
  render_figure(make_gnuplot_input(figure), figure.name, ".svg", figure.caption, figure.width);
}

void Page::add_mosaic(const Mosaic& mosaic) {
  render_figure(make_gnuplot_input(mosaic), mosaic.name, ".png", mosaic.caption, mosaic.max_width);
}

void Page::add_heatmap(const Heatmap& heatmap) {
  render_figure(make_gnuplot_input(heatmap), heatmap.name, ".png", heatmap.caption, heatmap.width);
}

void Page::add_gallery(const std::vector<Thumbnail>& thumbnails, Index width) {
  body_ += "<div class=\"gallery\">\n";
  for (const auto& [file_name, caption, figure_name] : thumbnails) {
    body_ += "<a href=\"#" + escape_html(figure_name) + "\"><img src=\"" + escape_html(file_name) +
             "\" width=\"" + std::to_string(width) + "\" alt=\"" + escape_html(figure_name) +
             "\">" + escape_html(caption) + "</a>\n";
  }
  body_ += "</div>\n";
}

void Page::add_audio(const std::string& file_name) {
  body_ += R"(<p><audio controls preload="none" src=")" + escape_html(file_name) + "\"></audio> " +
           make_link(file_name, file_name) + "</p>\n";
}

void Page::render_figure(const GnuplotInput& input, const std::string& name,
                         const std::string& extension, const std::string& caption, Index width) {
  const std::string stem = std::string(figure_directory_name) + '/' + name;
  write_text(stem + ".dat", input.data);
  write_text(stem + ".gp", input.script);
  write_text(stem + extension, run_gnuplot(output_.get_staging_path(stem + ".gp")));
  // No whitespace follows the element, so that the widths of adjacent figures add up exactly.
  body_ += "<figure id=\"" + escape_html(name) + "\" style=\"width: " + std::to_string(width) +
           "px\"><img src=\"" + escape_html(stem + extension) + "\" alt=\"" + escape_html(name) +
           "\">\n<figcaption>" + escape_html(caption) + ' ' +
           make_link(stem + extension, "Figure") + ", " + make_link(stem + ".dat", "data") + ", " +
           make_link(stem + ".gp", "script") + ".</figcaption></figure>";
}

void Page::add_settings(const std::vector<Setting>& settings) {
  add_heading("Settings");
  body_ += "<dl>\n";
  for (const auto& [name, value] : settings)
    body_ += make_element("dt", name) + make_element("dd", value);
  body_ +=
      "<dt>Results</dt><dd>" + make_link(results_file_name, results_file_name) + "</dd>\n</dl>\n";
}

void Page::write_files(const Json& results) const {
  // An input file's name need not be valid UTF-8.
  write_text(results_file_name, results.dump(1, ' ', false, Json::error_handler_t::replace) + '\n');
  write_text(page_file_name,
             "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
             "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n" +
                 make_element("title", title_) + "<style>" + style_sheet + "</style>\n" +
                 make_element("h1", title_) + body_ + "</html>\n");
}

void Page::write_text(const std::string& file_name, const std::string& text) const {
  nisica::write_file(output_.get_staging_path(file_name),
                     [&](std::ostream& stream) { stream << text; });
}

} // namespace example
