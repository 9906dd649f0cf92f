#include "topology/xml_file.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "support/line_numbers.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

/// The readers, hwloc's too, recurse.
constexpr int deepest_xml_nesting = 64;

class DepthCheck : public pugi::xml_tree_walker {
 public:
  bool for_each(pugi::xml_node& node) override {
    last = node;
    return depth() < deepest_xml_nesting;
  }

  pugi::xml_node last;
};

}  // namespace

XmlFile::XmlFile(std::string name, std::string text) : name_(std::move(name)), text_(std::move(text)) {
  if (trim(text_).empty()) {
    throw InputError(name_, "is empty");
  }
  const auto parsed = document_.load_buffer(text_.data(), text_.size(), pugi::parse_default, pugi::encoding_utf8);
  if (parsed.status == pugi::status_no_document_element || (!parsed && !root())) {
    throw InputError(name_, "is not XML; expected the output of 'lstopo --of xml' or an NCCL topology file");
  }
  if (!parsed) {
    const bool closed = text_.find(fmt::format("</{}>", root().name())) != std::string::npos;
    throw InputError(name_, line_at(parsed.offset),
                     closed ? "malformed XML: " + to_lower(parsed.description())
                            : fmt::format("truncated: the file ends before </{}>", printable(root().name())));
  }
  if (DepthCheck check; !document_.traverse(check)) {
    throw error_at(check.last, fmt::format("nested more than {} levels deep", deepest_xml_nesting));
  }
}

InputError XmlFile::error_at(const pugi::xml_node& node, std::string_view cause) const {
  return {name_, line_at(node.offset_debug()), cause};
}

std::size_t XmlFile::line_at(std::ptrdiff_t offset) const {
  return line_number_at(text_, static_cast<std::size_t>(std::max<std::ptrdiff_t>(offset, 0)));
}

}  // namespace fabric_probe
