#include <separate/selection.hpp>

#include <doctest/doctest.h>

TEST_CASE("--channels and --skip select by name, index and time") {
  auto recording =
      nisica::Recording{.values =
                            nisica::Matrix<double>{
                                {1, 5, 0, 3, 9}, {5, 6, 0, 1, 9}, {3, 7, 1, 1, 8}, {4, 8, 0, 2, 9}},
                        .channels = {{"a"}, {"b-1"}, {"c"}, {"d"}}};
  CHECK_THROWS_WITH(separate::select_channels(recording, "2-4"), doctest::Contains("within 0-3"));
  separate::select_channels(recording, "3,b-1");
  CHECK(std::get<nisica::Matrix<double>>(recording.values) ==
        nisica::Matrix<double>{{5, 6, 0, 1, 9}, {4, 8, 0, 2, 9}});
  CHECK_THROWS_WITH(separate::parse_skipped_samples(recording, "1s:"), doctest::Contains("--rate"));
  recording.sample_rate = 2;
  CHECK(separate::parse_skipped_samples(recording, "0:1,1.5s:") ==
        std::vector{true, false, false, true, true});
  for (const char* list : {"3:2", "0:6", "2", "1:2s", ":5"})
    CHECK_THROWS_WITH(separate::parse_skipped_samples(recording, list),
                      doctest::Contains("--skip"));
  CHECK_THROWS_WITH(nisica::detail::check_recording_size(4097, 10),
                    doctest::Contains("at most 4096"));
  CHECK_THROWS_WITH(nisica::detail::check_recording_size(64, 1 << 27), doctest::Contains("values"));
}
