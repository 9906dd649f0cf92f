#pragma once

#include <pugixml.hpp>
#include <string>
#include <string_view>

#include "support/input.hpp"
#include "topology/machine.hpp"

namespace fabric_probe {

/// A parsed topology file that can say on which line something is wrong.
class XmlFile {
 public:
  /// Throws InputError unless `text` is complete, well-formed XML of a sane depth and size.
  XmlFile(std::string name, std::string text);

  const std::string& name() const { return name_; }
  pugi::xml_node root() const { return document_.document_element(); }
  InputError error_at(const pugi::xml_node& node, std::string_view cause) const;

 private:
  std::size_t line_at(std::ptrdiff_t offset) const;

  std::string name_;
  std::string text_;
  pugi::xml_document document_;
};

Machine read_nccl_machine(const XmlFile& file);
Machine read_hwloc_machine(const XmlFile& file);

}  // namespace fabric_probe
