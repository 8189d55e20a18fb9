// The saved fields of each built-in marginal model.
#pragma once

#include <nisica/io/density_record.hpp>
#include <nisica/marginal.hpp>

#include <algorithm>
#include <array>
#include <concepts>
#include <string>
#include <utility>
#include <vector>

namespace nisica::detail {

/// A specialization has `get_name()`, the type's name in a file; `write(writer, model)`; and
/// `read(reader)`, which returns the model bit for bit.
template <class Model>
struct ModelCodec;

template <class Model>
concept Savable = requires(const DensityReader& reader) {
  { ModelCodec<Model>::read(reader) } -> std::same_as<Model>;
};

/// Returns "Name<First,Second>".
template <Savable... Arguments>
std::string format_template_name(const std::string& name) {
  std::string arguments;
  ((arguments += (arguments.empty() ? "" : ",") + ModelCodec<Arguments>::get_name()), ...);
  return name + '<' + arguments + '>';
}

template <Savable Model>
void write_member(const DensityWriter& writer, const char* name, const Model& model) {
  ModelCodec<Model>::write(writer.select_member(name), model);
}

template <Savable Model>
Model read_member(const DensityReader& reader, const char* name) {
  return ModelCodec<Model>::read(reader.select_member(name));
}

template <Savable Model>
void write_list(const DensityWriter& writer, const char* name, const std::vector<Model>& models) {
  writer.select_member(name).write_count("count", std::ssize(models));
  for (const Model& model : models)
    ModelCodec<Model>::write(writer.select_member(name, true), model);
}

template <Savable Model>
std::vector<Model> read_list(const DensityReader& reader, const char* name) {
  const DensityReader items = reader.select_member(name);
  std::vector<Model> models;
  for (Index count = items.read_count("count"); count > 0; --count)
    models.push_back(ModelCodec<Model>::read(items));
  return models;
}

template <>
struct ModelCodec<ExponentialPower> {
  static std::string get_name() { return "ExponentialPower"; }

  static void write(const DensityWriter& writer, const ExponentialPower& model) {
    writer.write_scalar("exponent", model.exponent());
    writer.write_scalar("scale", model.scale());
  }

  static ExponentialPower read(const DensityReader& reader) {
    return {reader.read_scalar("exponent"), reader.read_scalar("scale")};
  }
};

template <>
struct ModelCodec<Gamma> {
  static std::string get_name() { return "Gamma"; }

  static void write(const DensityWriter& writer, const Gamma& model) {
    writer.write_scalar("shape", model.shape());
    writer.write_scalar("scale", model.scale());
  }

  static Gamma read(const DensityReader& reader) {
    return {reader.read_scalar("shape"), reader.read_scalar("scale")};
  }
};

template <>
struct ModelCodec<VonMises> {
  static std::string get_name() { return "VonMises"; }

  static void write(const DensityWriter& writer, const VonMises& model) {
    writer.write_scalar("concentration", model.concentration());
    writer.write_scalar("mean", model.mean());
    writer.write_count("peaks", model.peaks());
  }

  static VonMises read(const DensityReader& reader) {
    return VonMises{reader.read_scalar("concentration"), reader.read_scalar("mean"),
                    static_cast<int>(reader.read_integer("peaks", 1, 2))};
  }
};

template <>
struct ModelCodec<UniformPhase> {
  static std::string get_name() { return "UniformPhase"; }
  static void write(const DensityWriter& /*writer*/, const UniformPhase& /*model*/) {}
  static UniformPhase read(const DensityReader& /*reader*/) { return {}; }
};

template <Savable M>
struct ModelCodec<Squared<M>> {
  static std::string get_name() { return format_template_name<M>("Squared"); }

  static void write(const DensityWriter& writer, const Squared<M>& model) {
    write_member(writer, "square", model.square());
  }

  static Squared<M> read(const DensityReader& reader) {
    return Squared<M>(read_member<M>(reader, "square"));
  }
};

template <Savable Modulus, Savable Phase>
struct ModelCodec<Polar<Modulus, Phase>> {
  static std::string get_name() { return format_template_name<Modulus, Phase>("Polar"); }

  static void write(const DensityWriter& writer, const Polar<Modulus, Phase>& model) {
    write_member(writer, "modulus", model.modulus());
    write_member(writer, "phase", model.phase());
  }

  static Polar<Modulus, Phase> read(const DensityReader& reader) {
    return {read_member<Modulus>(reader, "modulus"), read_member<Phase>(reader, "phase")};
  }
};

template <>
struct ModelCodec<AsinhFrame> {
  static void write(const DensityWriter& writer, const AsinhFrame& frame) {
    writer.write_scalar("location", frame.location);
    writer.write_scalar("scale", frame.scale);
  }

  static AsinhFrame read(const DensityReader& reader) {
    const AsinhFrame frame{reader.read_scalar("location"), reader.read_scalar("scale")};
    check_argument(std::isfinite(frame.location) && std::isnormal(frame.scale) && frame.scale > 0,
                   "LogSpline: location = ", frame.location, " and scale = ", frame.scale,
                   " must be finite, and scale must be positive");
    return frame;
  }
};

/// The fields of a spline, beside the other fields of its model.
template <>
struct ModelCodec<std::pair<SplineKnots, SplineFit>> {
  static void write(const DensityWriter& writer, const std::pair<SplineKnots, SplineFit>& spline) {
    const auto& [knots, fit] = spline;
    writer.write_scalar("first_knot", knots.first);
    writer.write_scalar("knot_spacing", knots.spacing);
    writer.write_count("interval_count", knots.interval_count);
    writer.write_values("coefficients", fit.coefficients);
    writer.write_count("penalty_level", fit.penalty_level);
    writer.write_scalar("degrees_of_freedom", fit.degrees_of_freedom);
    writer.write_scalar("deviance", fit.deviance);
  }

  static std::pair<SplineKnots, SplineFit> read(const DensityReader& reader) {
    const SplineKnots knots{
        reader.read_scalar("first_knot"), reader.read_scalar("knot_spacing"),
        static_cast<int>(reader.read_integer("interval_count", 1, max_spline_intervals))};
    SplineFit fit{.penalty_level = static_cast<int>(reader.read_integer("penalty_level", -99, 99)),
                  .degrees_of_freedom = reader.read_scalar("degrees_of_freedom"),
                  .deviance = reader.read_scalar("deviance")};
    const auto values = reader.read_values("coefficients", std::ssize(fit.coefficients));
    std::copy(values.begin(), values.end(), fit.coefficients.begin());
    check_argument(knots.spacing > 1e-6 && knots.first > -100 && knots.last() < 100 &&
                       std::abs(fit.degrees_of_freedom) < 1e3,
                   "a spline's knots must increase within [-100, 100], and its ",
                   "degrees_of_freedom must be below 1000");
    return {knots, fit};
  }
};

using SplineCodec = ModelCodec<std::pair<SplineKnots, SplineFit>>;

template <>
struct ModelCodec<LogSpline> {
  static std::string get_name() { return "LogSpline"; }

  static void write(const DensityWriter& writer, const LogSpline& model) {
    write_member(writer, "frame", model.density_.frame());
    write_member(writer, "histogram_frame", model.histogram_frame_);
    SplineCodec::write(writer, {model.density_.knots(), model.fit_});
    writer.write_scalar("bandwidth", model.bandwidth_);
  }

  static LogSpline read(const DensityReader& reader) {
    const auto [knots, fit] = SplineCodec::read(reader);
    const auto frame = read_member<AsinhFrame>(reader, "frame");
    const double bandwidth = reader.read_scalar("bandwidth");
    check_argument(bandwidth >= 0 && bandwidth < infinity, "LogSpline: bandwidth = ", bandwidth,
                   " must be finite and nonnegative");
    LogSpline model(frame, knots, fit, read_member<AsinhFrame>(reader, "histogram_frame"),
                    bandwidth);
    check_argument(std::isfinite(model.log_density(frame.location)),
                   "LogSpline: the coefficients must define a finite density");
    return model;
  }
};

/// The warm start of another estimate is not saved.
template <>
struct ModelCodec<ComplexLogSpline> {
  static std::string get_name() { return "ComplexLogSpline"; }

  static void write(const DensityWriter& writer, const ComplexLogSpline& model) {
    const auto& [location, direction, major_scale, minor_scale, dither] = model.frame_;
    writer.write_values("location", {as_reals(&location), 2});
    writer.write_values("direction", {as_reals(&direction), 2});
    writer.write_values("scales", std::array{major_scale, minor_scale});
    SplineCodec::write(writer.select_member("radial"), {model.radial_.knots, model.radial_.fit});
    writer.write_scalar("degrees_of_freedom", model.degrees_of_freedom_);
    std::vector<double> coefficients(PlanarGrid::node_count);
    for (int node = 0; !model.is_elliptical() && node < PlanarGrid::node_count; ++node)
      coefficients[node] = model.correction_.get_coefficient(node);
    writer.write_array("surface", {PlanarGrid::size, PlanarGrid::size}, coefficients);
  }

  static ComplexLogSpline read(const DensityReader& reader) {
    constexpr double max_coefficient = 50; // a ratio of counts
    const std::vector<double> scales = reader.read_values("scales", 2);
    const PlanarFrame frame{reader.read_matrix<Complex>("location", 1)(0),
                            reader.read_matrix<Complex>("direction", 1)(0), scales[0], scales[1]};
    const std::vector<double> values = reader.read_values("surface", PlanarGrid::node_count);
    const Magnitudes magnitudes = measure_magnitudes(values);
    const double degrees_of_freedom = reader.read_scalar("degrees_of_freedom");
    check_argument(std::abs(std::abs(frame.direction) - 1) < 1e-6 &&
                       std::isfinite(magnitudes.sum) && magnitudes.maximum < max_coefficient &&
                       degrees_of_freedom >= 0 && degrees_of_freedom < 1e6,
                   "ComplexLogSpline: direction must have a modulus of 1, surface must be within ±",
                   max_coefficient, ", and degrees_of_freedom must be from 0 to 1e6");
    const auto [knots, fit] = SplineCodec::read(reader.select_member("radial"));
    const std::vector<float> coefficients(values.begin(), values.end());
    ComplexLogSpline model(frame, {knots, fit},
                           magnitudes.maximum > 0 ? SplineSurface(coefficients) : SplineSurface());
    model.degrees_of_freedom_ = degrees_of_freedom;
    check_argument(std::isfinite(model.log_density(frame.location)),
                   "ComplexLogSpline: the location, the scales and the coefficients must define a "
                   "finite density");
    return model;
  }
};

} // namespace nisica::detail
