#include "record/messages.hpp"
#include "record/stored/message_fields.hpp"
#include "record/stored/struct_reader.hpp"
#include "record/stored/struct_writer.hpp"

// A message is {"type": its place in the variant, "body": ...}.

namespace fabric_probe {
namespace {

template <typename Message>
std::string encode_message(const Message& message) {
  stored::StructWriter json;
  json.open_object();
  json.key("type").count(message.index());
  json.key("body");
  std::visit([&](const auto& body) { json.write(body); }, message);
  json.close_object();
  return std::string(json.pending());
}

template <typename Message, std::size_t Type = 0>
Message read_message_body(const stored::JsonValue& body, std::size_t type) {
  if constexpr (Type + 1 < std::variant_size_v<Message>) {
    if (type != Type) {
      return read_message_body<Message, Type + 1>(body, type);
    }
  }
  return stored::StructReader().read<std::variant_alternative_t<Type, Message>>(body);
}

template <typename Message>
Message decode_message(std::string_view bytes, std::string_view origin) {
  Message message;
  stored::read_json(bytes, origin, 1, [&](const stored::JsonValue& json) {
    const auto type = json.at("type").integer(0, std::variant_size_v<Message> - 1);
    message = read_message_body<Message>(json.at("body"), type);
  });
  return message;
}

}  // namespace

std::string encode(const Request& request) {
  return encode_message(request);
}

std::string encode(const Reply& reply) {
  return encode_message(reply);
}

Request decode_request(std::string_view bytes) {
  return decode_message<Request>(bytes, "request from the first rank");
}

Reply decode_reply(std::string_view bytes) {
  return decode_message<Reply>(bytes, "reply from a node");
}

}  // namespace fabric_probe
