#include <common/claims.hpp>

#include <nlohmann/json.hpp>

#include <cmath>

namespace example {
namespace {

bool is_satisfied(const Claim& claim, double value) {
  return value > claim.lower_bound && value < claim.upper_bound;
}

std::string format_criterion(const Claim& claim) {
  std::vector<std::string> bounds;
  if (std::isfinite(claim.lower_bound))
    bounds.push_back("above " + format_general(claim.lower_bound));
  if (std::isfinite(claim.upper_bound))
    bounds.push_back("below " + format_general(claim.upper_bound));
  return claim.quantity + " is " + join_strings(bounds, " and ");
}

std::string format_verdict(const Claim& claim, double value) {
  if (std::isnan(value)) return "Not tested";
  return format_fixed(value, claim.decimal_count) +
         (is_satisfied(claim, value) ? " ✓\u00A0holds" : " ✗\u00A0fails");
}

} // namespace

void add_claim_section(Page& page, const Claims& claims,
                       const std::vector<Setting>& image_settings) {
  Table table{.caption = "The criteria are this study's reading of the paper. The results depend "
                         "on the images, so a claim that fails here may hold on the paper's. " +
                         image_settings.at(0).name + " of this run, " + image_settings.at(0).value +
                         '.',
              .header = {"Claim", "Criterion", "Paper"},
              .has_text_cells = true};
  for (const ClaimColumn& column : claims.columns) table.header.push_back(column.title);
  for (const Claim& claim : claims.rows) {
    table.rows.push_back({claim.statement, format_criterion(claim), claim.published_value});
    for (const double value : claim.values)
      table.rows.back().push_back(format_verdict(claim, value));
  }
  page.add_heading("The paper's claims in this run");
  page.add_table(table);
}

Json make_claims_json(const Claims& claims) {
  Json json = Json::object();
  for (const Claim& claim : claims.rows) {
    for (std::size_t index = 0; index < claims.columns.size(); ++index) {
      const double value = claim.values.at(index);
      if (std::isnan(value)) continue;
      json[claim.key][claims.columns[index].key] = {{"value", value},
                                                    {"holds", is_satisfied(claim, value)}};
    }
  }
  return json;
}

} // namespace example
