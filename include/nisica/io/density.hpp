// Saved densities. io/density_record.hpp describes the format, which `numpy.load` reads.
#pragma once

#include <nisica/density.hpp>
#include <nisica/io/density_marginals.hpp>
#include <nisica/io/density_record.hpp>
#include <nisica/transform/chain.hpp>
#include <nisica/transform/linear.hpp>

#include <concepts>
#include <filesystem>
#include <stdexcept>
#include <string>

namespace nisica {
namespace detail {

template <Savable M>
struct ModelCodec<Factorial<M>> {
  static std::string get_name() { return format_template_name<M>("Factorial"); }

  static void write(const DensityWriter& writer, const Factorial<M>& model) {
    write_list(writer, "marginals", model.marginals());
  }

  static Factorial<M> read(const DensityReader& reader) {
    return Factorial<M>(read_list<M>(reader, "marginals"));
  }
};

template <Savable Radial>
struct ModelCodec<LpSpherical<Radial>> {
  static std::string get_name() { return format_template_name<Radial>("LpSpherical"); }

  static void write(const DensityWriter& writer, const LpSpherical<Radial>& model) {
    writer.write_count("dimensions", model.dimensions());
    writer.write_scalar("p", model.p());
    write_member(writer, "radial", model.radial());
  }

  static LpSpherical<Radial> read(const DensityReader& reader) {
    return {reader.read_count("dimensions"), reader.read_scalar("p"),
            read_member<Radial>(reader, "radial")};
  }
};

template <Savable Radial>
struct ModelCodec<Spherical<Radial>> {
  static std::string get_name() { return format_template_name<Radial>("Spherical"); }

  static void write(const DensityWriter& writer, const Spherical<Radial>& model) {
    writer.write_count("dimensions", model.dimensions());
    write_member(writer, "radial", model.radial());
  }

  static Spherical<Radial> read(const DensityReader& reader) {
    return {reader.read_count("dimensions"), read_member<Radial>(reader, "radial")};
  }
};

template <Savable Radial>
struct ModelCodec<LpNested<Radial>> {
  static std::string get_name() { return format_template_name<Radial>("LpNested"); }

  static void write(const DensityWriter& writer, const LpNested<Radial>& model) {
    writer.select_member("nodes").write_count("count", model.tree().get_node_count());
    const DensityWriter items = writer.select_member("nodes", true);
    for (const LpTree::Node& node : model.tree().get_nodes()) {
      items.write_count("first_row", node.first_row);
      items.write_count("row_count", node.row_count);
      items.write_scalar("p", node.p);
    }
    write_member(writer, "radial", model.radial());
  }

  static LpNested<Radial> read(const DensityReader& reader) {
    const DensityReader items = reader.select_member("nodes");
    std::vector<LpTree::Node> nodes;
    for (Index count = items.read_count("count"); count > 0; --count) {
      nodes.push_back({items.read_integer("first_row", 0, LpTree::max_dimensions),
                       items.read_count("row_count"), items.read_scalar("p")});
    }
    return {LpTree(std::move(nodes)), read_member<Radial>(reader, "radial")};
  }
};

template <class Profile>
struct ModelCodec<Elliptical<Profile>> {
  static std::string get_name() { return Profile::name; }

  static void write(const DensityWriter& writer, const Elliptical<Profile>& model) {
    writer.write_count("dimensions", model.dimensions());
    writer.write_matrix("mean", model.mean());
    writer.write_matrix("whitening", model.whitening());
    if constexpr (std::same_as<Profile, StudentTProfile>) {
      writer.write_scalar("degrees_of_freedom", model.degrees_of_freedom());
    } else if constexpr (std::same_as<Profile, ScaleMixtureProfile>) {
      writer.write_count("scale_count", std::ssize(model.scales()));
      writer.write_values("scales", model.scales());
      writer.write_values("scale_weights", model.scale_weights());
    }
  }

  static Elliptical<Profile> read(const DensityReader& reader) {
    const Index n = reader.read_count("dimensions");
    Profile profile = read_profile(reader);
    Vector<double> mean = reader.read_matrix("mean", n);
    Matrix<double> whitening = reader.read_matrix("whitening", n, n);
    return Elliptical<Profile>(
        EllipticalParameters<Profile>{std::move(mean), std::move(whitening), std::move(profile)});
  }

  static Profile read_profile([[maybe_unused]] const DensityReader& reader) {
    if constexpr (std::same_as<Profile, StudentTProfile>) {
      return reader.read_scalar("degrees_of_freedom");
    } else if constexpr (std::same_as<Profile, ScaleMixtureProfile>) {
      const Index count = reader.read_count("scale_count");
      return {reader.read_values("scales", count), reader.read_values("scale_weights", count)};
    } else {
      return {};
    }
  }
};

template <Savable Component>
struct ModelCodec<Mixture<Component>> {
  static std::string get_name() { return format_template_name<Component>("Mixture"); }

  static void write(const DensityWriter& writer, const Mixture<Component>& model) {
    write_list(writer, "components", model.components());
    writer.write_values("weights", model.weights());
  }

  static Mixture<Component> read(const DensityReader& reader) {
    std::vector<Component> components = read_list<Component>(reader, "components");
    std::vector<double> weights = reader.read_values("weights", std::ssize(components));
    return {std::move(components), std::move(weights)};
  }
};

template <Savable Base>
struct ModelCodec<Symmetrized<Base>> {
  static std::string get_name() { return format_template_name<Base>("Symmetrized"); }

  static void write(const DensityWriter& writer, const Symmetrized<Base>& model) {
    writer.write_count("patch_size", model.get_patch_size());
    write_member(writer, "base", model.get_base());
  }

  static Symmetrized<Base> read(const DensityReader& reader) {
    return {read_member<Base>(reader, "base"), reader.read_count("patch_size")};
  }
};

template <ParameterScalar S>
struct ModelCodec<LinearMap<S>> {
  static std::string get_name() {
    return ComplexScalar<S> ? "LinearMap<Complex>" : "LinearMap<double>";
  }

  static void write(const DensityWriter& writer, const LinearMap<S>& map) {
    check_argument(map.inputs() > 0, "save_density: a LinearMap must not be empty");
    writer.write_count("inputs", map.inputs());
    writer.write_count("outputs", map.outputs());
    writer.write_matrix("unmixing", map.unmixing());
    writer.write_matrix("mixing", map.mixing());
    writer.write_matrix("mean", map.mean());
  }

  static LinearMap<S> read(const DensityReader& reader) {
    const Index n = reader.read_count("inputs");
    const Index k = reader.read_count("outputs");
    return {reader.read_matrix<S>("unmixing", k, n), reader.read_matrix<S>("mixing", n, k),
            reader.read_matrix<S>("mean", n)};
  }
};

template <Savable Radial>
struct ModelCodec<RadialFactorisation<Radial>> {
  static std::string get_name() { return format_template_name<Radial>("RadialFactorisation"); }

  static void write(const DensityWriter& writer, const RadialFactorisation<Radial>& transform) {
    write_member(writer, "source", transform.source());
  }

  static RadialFactorisation<Radial> read(const DensityReader& reader) {
    return RadialFactorisation<Radial>(read_member<LpSpherical<Radial>>(reader, "source"));
  }
};

template <Savable Radial>
struct ModelCodec<NestedRadialFactorization<Radial>> {
  using Transform = NestedRadialFactorization<Radial>;

  static std::string get_name() {
    return format_template_name<Radial>("NestedRadialFactorization");
  }

  static void write(const DensityWriter& writer, const Transform& transform) {
    write_member(writer, "source", transform.source());
  }

  static Transform read(const DensityReader& reader) {
    return Transform(read_member<LpNested<Radial>>(reader, "source"));
  }
};

template <Savable First, Savable Second>
struct ModelCodec<Chain<First, Second>> {
  static std::string get_name() { return format_template_name<First, Second>("Chain"); }

  static void write(const DensityWriter& writer, const Chain<First, Second>& transform) {
    write_member(writer, "first", transform.first());
    write_member(writer, "second", transform.second());
  }

  static Chain<First, Second> read(const DensityReader& reader) {
    return {read_member<First>(reader, "first"), read_member<Second>(reader, "second")};
  }
};

template <Savable T, Savable Base>
struct ModelCodec<Transformed<T, Base>> {
  static std::string get_name() { return format_template_name<T, Base>("Transformed"); }

  static void write(const DensityWriter& writer, const Transformed<T, Base>& model) {
    write_member(writer, "transform", model.transform());
    write_member(writer, "base", model.base());
  }

  static Transformed<T, Base> read(const DensityReader& reader) {
    return {read_member<T>(reader, "transform"), read_member<Base>(reader, "base")};
  }
};

template <IcaMarginal M>
  requires Savable<M>
struct ModelCodec<IcaDensity<M>> {
  static std::string get_name() { return format_template_name<M>("IcaDensity"); }

  static void write(const DensityWriter& writer, const IcaDensity<M>& density) {
    write_member(writer, "model", density.get_model());
    write_list(writer, "marginals", density.get_marginals());
  }

  static IcaDensity<M> read(const DensityReader& reader) {
    return {read_member<LinearMap<>>(reader, "model"), read_list<M>(reader, "marginals")};
  }
};

} // namespace detail

/// A density that is composed of built-in densities and marginal models, and of the transforms
/// LinearMap, RadialFactorisation, NestedRadialFactorization and Chain.
template <class D>
concept SavableDensity = Density<D> && detail::Savable<D>;

/// Writes `density` to `path` through write_file, with no loss of precision. A mixture's report is
/// not saved. Throws InvalidInput if the file cannot be written.
template <SavableDensity D>
void save_density(const std::filesystem::path& path, const D& density) {
  detail::DensityWriter::Fields fields;
  detail::ModelCodec<D>::write(detail::DensityWriter(fields), density);
  detail::write_density_file(path, detail::ModelCodec<D>::get_name(), fields);
}

/// Returns the density that save_density wrote to `path`, bit for bit. Throws InvalidInput if the
/// file is unreadable, truncated or not a saved density, if its format version differs, if its type
/// is not D, or if a parameter is invalid.
template <SavableDensity D>
D load_density(const std::filesystem::path& path) {
  return detail::call_with_file_context("load_density", path, [&] {
    auto fields = detail::read_density_file(path, detail::ModelCodec<D>::get_name());
    try {
      D density = detail::ModelCodec<D>::read(detail::DensityReader(fields));
      for (const auto& [name, field] : fields) {
        detail::check_argument(field.position == std::ssize(field.values), "field '", name,
                               "' has ", field.values.size(), " values, and must have ",
                               field.position);
      }
      return density;
    } catch (const std::overflow_error& error) { // from a special function of a parameter
      detail::throw_invalid_input("a parameter is out of range: ", error.what());
    }
  });
}

} // namespace nisica
