#pragma once

#include <string_view>

namespace fabric_probe {

/// Files of this folder, embedded by cmake/embed.cmake.
struct EmbeddedText {
  std::string_view text;
  std::string_view sha256_base64;  // what a Content-Security-Policy names it by
};

extern const EmbeddedText page_style;
extern const EmbeddedText run_page_script;
extern const EmbeddedText history_page_script;

}  // namespace fabric_probe
