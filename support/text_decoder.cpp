#include "support/text_decoder.hpp"

#include <unicode/ucnv.h>

#include <array>
#include <cstdint>
#include <stdexcept>

namespace fabric_probe {

class TextDecoder::Conversion {
 public:
  explicit Conversion(const char* encoding) {
    UErrorCode status = U_ZERO_ERROR;
    from_.adoptInstead(ucnv_open(encoding, &status));
    to_.adoptInstead(ucnv_open("UTF-8", &status));
    if (U_FAILURE(status) != 0) {
      throw std::runtime_error(std::string("cannot decode ") + encoding + ": " + u_errorName(status));
    }
  }

  /// What is not valid in the encoding becomes U+FFFD.
  std::string_view convert(std::string_view bytes, bool is_last) {
    text_.clear();
    const char* in = bytes.empty() ? "" : bytes.data();  // ICU refuses a null pointer
    const char* const end = in + bytes.size();
    for (UErrorCode status = U_BUFFER_OVERFLOW_ERROR; status == U_BUFFER_OVERFLOW_ERROR;) {
      status = U_ZERO_ERROR;
      char* out = block_.data();
      ucnv_convertEx(to_.getAlias(), from_.getAlias(), &out, block_.data() + block_.size(), &in, end, pivot_.data(),
                     &pivot_read_, &pivot_written_, pivot_.data() + pivot_.size(), /*reset=*/0,
                     static_cast<UBool>(is_last), &status);
      text_.append(block_.data(), out);
    }
    return text_;
  }

 private:
  icu::LocalUConverterPointer from_;
  icu::LocalUConverterPointer to_;
  std::array<UChar, 1024> pivot_{};
  UChar* pivot_read_ = pivot_.data();
  UChar* pivot_written_ = pivot_.data();
  std::array<char, 16384> block_{};
  std::string text_;
};

TextDecoder::TextDecoder() = default;
TextDecoder::~TextDecoder() = default;
TextDecoder::TextDecoder(TextDecoder&&) noexcept = default;
TextDecoder& TextDecoder::operator=(TextDecoder&&) noexcept = default;

std::string_view TextDecoder::decode(std::string_view bytes, bool is_last) {
  constexpr std::size_t longest_mark_bytes = 5;
  if (!started_) {
    if (!first_bytes_.empty() || bytes.size() < longest_mark_bytes) {
      bytes = first_bytes_.append(bytes);
    }
    if (bytes.size() < longest_mark_bytes && !is_last) {
      return {};
    }
    started_ = true;
    const std::string_view start = bytes.substr(0, longest_mark_bytes);
    UErrorCode status = U_ZERO_ERROR;
    std::int32_t mark_bytes = 0;
    if (const char* encoding =
            ucnv_detectUnicodeSignature(start.data(), static_cast<std::int32_t>(start.size()), &mark_bytes, &status)) {
      conversion_ = std::make_unique<Conversion>(encoding);
      bytes.remove_prefix(mark_bytes);
    }
  }
  return conversion_ ? conversion_->convert(bytes, is_last) : bytes;
}

}  // namespace fabric_probe
