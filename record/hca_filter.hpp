#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace fabric_probe {

/// A port selection in the syntax of NCCL_IB_HCA, matched as NCCL matches it.
class HcaFilter {
 public:
  explicit HcaFilter(std::string_view text);

  bool selects(std::string_view device, int port) const;

 private:
  struct Entry {
    std::string name;
    std::optional<int> port;
  };

  bool excludes_ = false;
  bool exact_ = false;
  std::vector<Entry> entries_;
};

}  // namespace fabric_probe
