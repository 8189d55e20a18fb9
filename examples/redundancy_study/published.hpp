// Tables 1 and 2 of Eichhorn, Sinz and Bethge (2009), for 7 × 7 patches of their own images.
#pragma once

#include <map>
#include <string>

namespace redundancy {

struct PublishedValue {
  double color;
  double gray;
};

inline const std::map<std::string, PublishedValue> published_values = {
    {"entropy RND − PIX", {-4.0694, -3.1252}},    {"entropy SYM − RND", {-0.0593, -0.0259}},
    {"entropy PCA − RND", {-0.0627, -0.0353}},    {"entropy ICA − RND", {-0.1345, -0.0767}},
    {"entropy SYM gain (%)", {1.44, 0.82}},       {"entropy PCA gain (%)", {1.52, 1.12}},
    {"entropy ICA gain (%)", {3.20, 2.39}},       {"log_loss RND", {1.9486, 1.9414}},
    {"log_loss SYM − RND", {-0.0881, -0.0402}},   {"log_loss PCA − RND", {-0.0751, -0.0391}},
    {"log_loss ICA − RND", {-0.1637, -0.0880}},   {"log_loss SSD − RND", {-0.2761, -0.2868}},
    {"goodness RND: DLL", {-0.0113, -0.0057}},    {"goodness SYM: DLL", {-0.0388, -0.0195}},
    {"goodness PCA: DLL", {-0.0224, -0.0087}},    {"goodness ICA: DLL", {-0.0378, -0.0154}},
    {"goodness RND: exponent", {1.0413, 1.0132}}, {"goodness SYM: exponent", {0.8961, 0.9486}},
    {"goodness PCA: exponent", {0.9145, 0.9425}}, {"goodness ICA: exponent", {0.7687, 0.8434}},
};

} // namespace redundancy
