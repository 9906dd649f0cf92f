#include "support/colour_codes.hpp"

namespace fabric_probe {

std::string without_colours(std::string_view text) {
  std::string plain;
  while (true) {
    const std::size_t escape = text.find("\x1b[");
    plain += text.substr(0, escape);
    const std::size_t last =
        escape == std::string_view::npos ? escape : text.find_first_not_of("0123456789;?", escape + 2);
    if (last == std::string_view::npos) {
      return plain;
    }
    text.remove_prefix(last + 1);
  }
}

}  // namespace fabric_probe
