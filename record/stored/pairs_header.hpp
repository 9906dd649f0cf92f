#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace fabric_probe::stored {

/// A column that may say which test a row is from.
struct TestColumn {
  enum class Kind { test, size, gpus };

  Kind kind = Kind::test;
  std::size_t column = 0;
  bool may_be_a_result = false;  // "bytes" is as often the amount that was moved as the message size
};

/// What the header of a pairs table says: which column is which, and in what unit.
struct PairsHeader {
  std::size_t line = 0;
  char separator = ',';
  std::vector<std::string> cells;
  std::size_t source = 0;
  std::size_t destination = 0;  // the same as `source` where one column lists both hosts
  std::size_t rate = 0;
  double gbps_per_unit = 1;
  std::optional<std::size_t> latency;
  double micros_per_unit = 1;
  std::vector<TestColumn> test_columns;
  bool ends_have_roles = true;    // false for "node1,node2" and "nodes"
  bool is_bus_bandwidth = false;  // nccl-tests' figure, which loads both directions

  bool lists_both_hosts() const { return source == destination; }
};

/// The first line that names both ends and a rate. It may be anywhere, since MPI ranks print in any order.
/// Throws InputError where that line is ambiguous.
std::optional<PairsHeader> find_pairs_header(std::string_view text, std::string_view file_name);

/// For text with no header: throws an InputError that names the column that the likeliest line lacks.
[[noreturn]] void refuse_headerless_pairs(std::string_view text, std::string_view file_name);

bool names_pair_source(std::string_view heading);

}  // namespace fabric_probe::stored
