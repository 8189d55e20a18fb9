#include <common/page.hpp>

#include <nisica/io/image_files.hpp>

#include <support/checks.hpp>
#include <support/files.hpp>

#include <nlohmann/json.hpp>

using namespace example;

TEST_CASE("text is escaped in the page and in a figure") {
  const support::TemporaryDirectory directory;
  OutputDirectory output({.directory = directory.path()});
  const std::string text = "it's `echo b` @m x_1\n<i> & \\";
  const Values y = Values::LinSpaced(2, 1, 2);
  Page page(output, text);
  page.add_figure({.name = "f",
                   .caption = text,
                   .panels = {{.title = text,
                               .x = {.categories = {text, ""}},
                               .series = {{.name = text, .y = y, .style = Style::bars}}}}});
  page.write_files({});
  const std::string html = support::read_file(output.commit());
  CHECK(html.find("<i>") == std::string::npos);
  CHECK(html.find("&lt;i&gt; &amp;") != std::string::npos);
  const std::string svg = support::read_file(directory / "figures/f.svg");
  CHECK(svg.find("it's `echo b` @m x_1 &lt;i> &amp; \\") != std::string::npos);
}

TEST_CASE("a panel's tick settings do not affect the next panel") {
  const support::TemporaryDirectory directory;
  const OutputDirectory output({.directory = directory.path()});
  const std::vector<Series> series = {{.y = Values::LinSpaced(2, 0, 0.8)}};
  Page(output, "")
      .add_figure({.name = "f",
                   .panels = {{.y = {.tick_step = 45}, .series = series},
                              {.x = {.tick_step = 1}, .series = series}}});
  const std::string svg = support::read_file(output.get_staging_path("figures/f.svg"));
  CHECK(svg.find(" 0.7<") != std::string::npos);
}

TEST_CASE("a mosaic renders each pixel at its position, with zero as mid-gray") {
  const support::TemporaryDirectory directory;
  const OutputDirectory output({.directory = directory.path()});
  const nisica::Matrix<double> patches{{4, 0}, {-4, 0}, {0, 0}, {2, 0}, {0, 0}, {0, -1}};
  Page(output, "")
      .add_mosaic({.name = "m",
                   .patches = patches,
                   .height = 2,
                   .width = 3,
                   .column_count = 2,
                   .max_width = 70});
  const nisica::Image image = nisica::read_image(output.get_staging_path("figures/m.png")).pixels;
  REQUIRE((image.rows() == 20 && image.cols() == 70));
  const Eigen::MatrixXf actual = image.plane(0)(Eigen::seqN(5, 2, 10), Eigen::seqN(5, 7, 10));
  const Eigen::MatrixXf expected{{255, 0, 128, 255, 128, 128, 128},
                                 {191, 128, 128, 255, 128, 128, 0}};
  CHECK(support::compute_max_abs_difference(actual, expected) <= 1);
}

TEST_CASE("number formatting handles negative zero, minus signs and thousands separators") {
  CHECK(format_fixed(-0.0004) == "0.000");
  CHECK(format_with_error(-1.25, 0.5, 2) == "−1.25 ± 0.50");
  CHECK(format_count(1'050'007) == "1,050,007");
}
