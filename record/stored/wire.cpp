#include <algorithm>
#include <cstring>
#include <map>
#include <utility>

#include "record/messages.hpp"
#include "record/stored/message_fields.hpp"
#include "support/input.hpp"

// A message is a fingerprint of the structs' descriptions, its place in the variant, and then each described member as
// it lies in memory. The first rank reads every node's replies, and text would cost it several times as much.

namespace fabric_probe {
namespace {

using stored::FieldRule;
using stored::is_list;
using stored::is_optional;
using stored::is_shared;
using stored::Of;
using NamedValues = std::map<std::string, std::string>;

template <typename Value>
concept CopiedWhole = std::is_arithmetic_v<Value> || std::is_same_v<Value, Gbps> || std::is_same_v<Value, Seconds> ||
                      std::is_same_v<Value, Micros> || std::is_same_v<Value, UtcTime> || std::is_same_v<Value, Gid>;

template <typename Value>
void add_member_names(std::string& names) {
  if constexpr (SpelledEnum<Value>) {
    std::ranges::for_each(spellings(Value{}), [&](const char* name) { names += name; });
  } else if constexpr (is_optional<Value> || is_list<Value>) {
    add_member_names<typename Value::value_type>(names);
  } else if constexpr (is_shared<Value>) {
    add_member_names<std::remove_const_t<typename Value::element_type>>(names);
  } else if constexpr (!CopiedWhole<Value> && !std::is_same_v<Value, std::string> &&
                       !std::is_same_v<Value, PciAddress> && !std::is_same_v<Value, CounterSet> &&
                       !std::is_same_v<Value, NamedValues>) {
    const auto field = [&]<typename Member>(std::string_view name, Member Value::* /*member*/,
                                            const FieldRule& /*rule*/ = {}) {
      names += name;
      add_member_names<Member>(names);
    };
    describe(field, Of<Value>{});
  }
}

/// Differs between builds whose messages do.
template <typename... Bodies>
std::uint32_t fingerprint_of(Of<std::variant<Bodies...>> /*message*/) {
  static const std::uint32_t fingerprint = [] {
    std::string names;
    (add_member_names<Bodies>(names), ...);
    return static_cast<std::uint32_t>(std::hash<std::string>{}(names));
  }();
  return fingerprint;
}

class WireWriter {
 public:
  std::string take() { return std::move(bytes_); }

  template <typename Value>
  void write(const Value& value) {
    if constexpr (CopiedWhole<Value>) {
      bytes_.append(reinterpret_cast<const char*>(&value), sizeof value);
    } else if constexpr (SpelledEnum<Value>) {
      write(static_cast<std::uint8_t>(value));
    } else if constexpr (is_optional<Value> || is_shared<Value>) {
      write(static_cast<bool>(value));
      if (value) {
        write(*value);
      }
    } else if constexpr (is_list<Value>) {
      write_size(value.size());
      for (const typename Value::value_type& item : value) {
        write(item);
      }
    } else {
      const auto field = [&](std::string_view /*name*/, auto member, const FieldRule& /*rule*/ = {}) {
        this->write(value.*member);
      };
      describe(field, Of<Value>{});
    }
  }

  void write(const std::string& text) {
    write_size(text.size());
    bytes_ += text;
  }

  void write(const PciAddress& address) {
    write(address.domain);
    write(address.bus);
    write(address.device);
    write(address.function);
  }

  void write(const NamedValues& values) {
    write_size(values.size());
    for (const auto& [name, value] : values) {
      write(name);
      write(value);
    }
  }

  /// A node's ports mostly have the same counters, so a set may say that its names are those of the last.
  void write(const CounterSet& counters) {
    const bool has_last_names =
        last_counters_ != nullptr &&
        std::ranges::equal(counters, *last_counters_, {}, &CounterValue::counter, &CounterValue::counter);
    last_counters_ = &counters;
    write(has_last_names);
    if (!has_last_names) {
      write_size(counters.size());
      for (const CounterValue& value : counters) {
        write(value.counter->family);
        write(value.counter->group);
        write(value.counter->name);
      }
    }
    for (const CounterValue& value : counters) {
      write(value.count);
      write(value.absent);
    }
  }

 private:
  void write_size(std::size_t size) { write(static_cast<std::uint32_t>(size)); }

  std::string bytes_;
  const CounterSet* last_counters_ = nullptr;
};

class WireReader {
 public:
  WireReader(std::string_view bytes, std::string_view origin) : left_(bytes), origin_(origin) {}

  void require(bool holds, std::string_view cause) const {
    if (!holds) {
      throw InputError(origin_, cause);
    }
  }
  bool is_at_end() const { return left_.empty(); }

  template <typename Value>
  Value read() {
    Value value{};
    fill(value);
    return value;
  }

 private:
  std::string_view take(std::size_t size) {
    require(size <= left_.size(), "it is cut short");
    return std::exchange(left_, left_.substr(size)).substr(0, size);
  }

  /// Every item takes at least a byte.
  std::size_t read_size() {
    const auto size = read<std::uint32_t>();
    require(size <= left_.size(), "it is cut short");
    return size;
  }

  template <typename Value>
  void fill(Value& value) {
    if constexpr (CopiedWhole<Value>) {
      std::memcpy(static_cast<void*>(&value), take(sizeof value).data(), sizeof value);
    } else if constexpr (SpelledEnum<Value>) {
      const auto choice = read<std::uint8_t>();
      require(choice < spellings(value).size(), "it holds an unknown choice");
      value = static_cast<Value>(choice);
    } else if constexpr (is_optional<Value>) {
      value.reset();
      if (read<bool>()) {
        fill(value.emplace());
      }
    } else if constexpr (is_shared<Value>) {
      using Held = std::remove_const_t<typename Value::element_type>;
      value = read<bool>() ? std::make_shared<const Held>(read<Held>()) : nullptr;
    } else if constexpr (is_list<Value>) {
      constexpr std::size_t most_reserved = 64;
      const std::size_t size = read_size();
      value.clear();
      value.reserve(std::min(size, most_reserved));
      while (value.size() < size) {
        value.push_back(read<typename Value::value_type>());
      }
    } else {
      const auto field = [&](std::string_view /*name*/, auto member, const FieldRule& /*rule*/ = {}) {
        this->fill(value.*member);
      };
      describe(field, Of<Value>{});
    }
  }

  void fill(bool& value) { value = read<std::uint8_t>() != 0; }
  void fill(std::string& text) { text = take(read_size()); }

  void fill(PciAddress& address) {
    address = {read<std::uint32_t>(), read<std::uint8_t>(), read<std::uint8_t>(), read<std::uint8_t>()};
  }

  void fill(NamedValues& values) {
    for (std::size_t left = read_size(); left > 0; --left) {
      fill(values[read<std::string>()]);
    }
  }

  void fill(CounterSet& counters) {
    if (!read<bool>()) {
      last_counters_.resize(read_size());
      for (Counter& counter : last_counters_) {
        const auto family = read<DriverFamily>();
        const auto group = read<CounterGroup>();
        counter = counter_named(family, group, take(read_size()));
      }
    }
    counters.reserve(last_counters_.size());
    for (const Counter& counter : last_counters_) {
      counters.push_back({counter, read<std::uint64_t>(), read<std::optional<Absence>>()});
    }
  }

  std::string_view left_;
  std::string_view origin_;
  std::vector<Counter> last_counters_;
};

template <typename Message>
std::string encode_message(const Message& message) {
  WireWriter writer;
  writer.write(fingerprint_of(Of<Message>{}));
  writer.write(static_cast<std::uint8_t>(message.index()));
  std::visit([&](const auto& body) { writer.write(body); }, message);
  return writer.take();
}

template <typename Message, std::size_t Type = 0>
Message read_message_body(WireReader& reader, std::size_t type) {
  if constexpr (Type + 1 < std::variant_size_v<Message>) {
    if (type != Type) {
      return read_message_body<Message, Type + 1>(reader, type);
    }
  }
  reader.require(type == Type, "it is of an unknown kind");
  return reader.read<std::variant_alternative_t<Type, Message>>();
}

template <typename Message>
Message decode_message(WireReader& reader) {
  reader.require(reader.read<std::uint32_t>() == fingerprint_of(Of<Message>{}), "it has another build's form");
  auto message = read_message_body<Message>(reader, reader.read<std::uint8_t>());
  reader.require(reader.is_at_end(), "it goes on past its end");
  return message;
}

bool refers_to_own_ports(const NodeInventory& node) {
  const auto is_port = [&](PortIndex port) { return port < node.ports.size(); };
  return std::ranges::all_of(node.gpus,
                             [&](const GpuInventory& gpu) {
                               return (!gpu.port || is_port(*gpu.port)) &&
                                      std::ranges::all_of(gpu.other_ports, is_port);
                             }) &&
         std::ranges::all_of(node.shared_limits,
                             [&](const SharedLimit& limit) { return std::ranges::all_of(limit.ports, is_port); });
}

}  // namespace

std::string encode(const Request& request) {
  return encode_message(request);
}

std::string encode(const Reply& reply) {
  return encode_message(reply);
}

Request decode_request(std::string_view bytes) {
  WireReader reader(bytes, "request from the first rank");
  return decode_message<Request>(reader);
}

Reply decode_reply(std::string_view bytes) {
  WireReader reader(bytes, "reply from a node");
  auto reply = decode_message<Reply>(reader);
  const auto* const node = std::get_if<NodeInventory>(&reply);
  reader.require(node == nullptr || refers_to_own_ports(*node), "it refers to a port that the node lacks");
  return reply;
}

}  // namespace fabric_probe
