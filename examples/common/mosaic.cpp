#include <common/figure.hpp>
#include <common/gnuplot.hpp>

#include <nisica/image.hpp>

#include <algorithm>
#include <cmath>
#include <sstream>

namespace example {

GnuplotInput make_gnuplot_input(const Mosaic& mosaic) {
  const nisica::Image image =
      nisica::make_mosaic(mosaic.patches, {.height = mosaic.height,
                                           .width = mosaic.width,
                                           .column_count = mosaic.column_count,
                                           .group_size = mosaic.group_size,
                                           .common_scale = mosaic.has_common_scale});
  std::ostringstream data;
  data << "# column row red green blue\n";
  for (Index row = 0; row < image.rows(); ++row) {
    for (Index col = 0; col < image.cols(); ++col) {
      data << col << ' ' << row;
      for (Index color = 0; color < 3; ++color)
        data << ' ' << std::lround(255 * image(row, col, color % image.channels()));
      data << '\n';
    }
  }

  const Index magnification = std::clamp<Index>(mosaic.max_width / image.cols(), 1, 10);
  std::ostringstream script;
  script << "# gnuplot " << mosaic.name << ".gp > " << mosaic.name << ".png\n"
         << "set terminal pngcairo size " << magnification * image.cols() << ','
         << magnification * image.rows() << "\nunset border\nunset tics\nunset key\n"
         << "set margins at screen 0, at screen 1, at screen 0, at screen 1\n"
         << "set xrange [-0.5:" << image.cols() - 1 << ".5]\n"
         << "set yrange [" << image.rows() - 1 << ".5:-0.5]\n"
         << "plot " << quote_for_gnuplot(mosaic.name + ".dat") << " with rgbimage\n";
  return {script.str(), data.str()};
}

} // namespace example
