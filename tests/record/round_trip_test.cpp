#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <set>
#include <sstream>

#include "record/journal.hpp"
#include "record/stored/message_fields.hpp"
#include "record/stored_files.hpp"
#include "tests/common/files.hpp"

// Values are made and compared by walking the descriptions, so a new field is tested as soon as it has its line.

namespace fabric_probe {
namespace {

using stored::FieldRule;
using stored::is_list;
using stored::is_optional;
using stored::is_shared;
using stored::Of;

template <typename Value>
concept ComparedWhole = !is_list<Value> && !is_optional<Value> && !is_shared<Value> &&
                        !std::is_same_v<Value, CounterSet> && std::equality_comparable<Value>;

bool same_fields(const CounterSet& a, const CounterSet& b) {
  return std::ranges::equal(a, b, [](const CounterValue& x, const CounterValue& y) {
    return x.counter == y.counter && x.count == y.count && x.absent == y.absent;
  });
}

template <typename Value>
bool same_fields(const Value& a, const Value& b) {
  if constexpr (ComparedWhole<Value>) {
    return a == b;
  } else if constexpr (is_optional<Value> || is_shared<Value>) {
    return a && b ? same_fields(*a, *b) : !a && !b;
  } else if constexpr (is_list<Value>) {
    bool same = a.size() == b.size();
    for (std::size_t index = 0; same && index < a.size(); ++index) {
      same = same_fields(a[index], b[index]);
    }
    return same;
  } else {
    bool same = true;
    const auto field = [&](std::string_view, auto member, FieldRule = {}) {
      same = same && same_fields(a.*member, b.*member);
    };
    describe(field, Of<Value>{});
    return same;
  }
}

struct AnyMember {
  template <typename Value>
  operator Value() const {
    std::abort();  // only ever named, never called
  }
};

template <typename Struct, typename... Members>
constexpr std::size_t member_count() {
  if constexpr (requires { Struct{Members{}..., AnyMember{}}; }) {
    return member_count<Struct, Members..., AnyMember>();
  }
  return sizeof...(Members);
}

/// Any value that the rules allow, with zeros and absences often, since those are left out of the text.
class ValueMaker {
 public:
  explicit ValueMaker(std::uint64_t seed) : random_(seed) {}

  std::uint64_t below(std::uint64_t limit) { return random_() % limit; }

  template <typename Value>
  Value make(const FieldRule& rule = {}) {
    Value value{};
    fill(value, rule);
    return value;
  }

 private:
  template <typename Value>
  void fill(Value& value, const FieldRule& rule) {
    if constexpr (SpelledEnum<Value>) {
      value = static_cast<Value>(below(spellings(value).size()));
    } else if constexpr (std::is_integral_v<Value>) {
      const auto any = static_cast<Value>(random_() & std::numeric_limits<Value>::max());
      value = rule.highest ? static_cast<Value>(make<double>(rule)) : below(3) == 0 ? Value{} : any;
    } else if constexpr (is_optional<Value>) {
      value = below(3) == 0 ? Value{} : Value{make<typename Value::value_type>(rule)};
    } else if constexpr (is_shared<Value>) {
      using Held = std::remove_const_t<typename Value::element_type>;
      value = !rule.required && below(3) == 0 ? nullptr : std::make_shared<const Held>(make<Held>());
    } else if constexpr (is_list<Value>) {
      for (std::uint64_t left = below(4); left > 0; --left) {
        value.push_back(make<typename Value::value_type>(stored::required));
      }
    } else {
      fill_struct(value);
    }
  }

  template <typename Struct>
  void fill_struct(Struct& value) {
    std::set<std::string_view> keys;
    const auto field = [&](std::string_view key, auto member, const FieldRule& rule = {}) {
      keys.insert(key);
      fill(value.*member, rule);
    };
    describe(field, Of<Struct>{});
    EXPECT_EQ(keys.size(), member_count<Struct>()) << "every member needs a key of its own: " << __PRETTY_FUNCTION__;
  }

  void fill(NodeInventory& node, const FieldRule& /*rule*/) {
    fill_struct(node);
    node.ports.push_back(make<PortInventory>());
    for (GpuInventory& gpu : node.gpus) {
      gpu.port = gpu.port ? std::optional<PortIndex>(below(node.ports.size())) : std::nullopt;
      std::ranges::generate(gpu.other_ports, [&] { return static_cast<PortIndex>(below(node.ports.size())); });
    }
    for (SharedLimit& limit : node.shared_limits) {
      std::ranges::generate(limit.ports, [&] { return static_cast<PortIndex>(below(node.ports.size())); });
    }
  }

  void fill(double& value, const FieldRule& rule) {
    const double share = below(4) == 0 ? 0 : std::pow(std::uniform_real_distribution<>()(random_), 9);
    value = rule.lowest + share * (rule.highest.value_or(1e6) - rule.lowest);
  }
  void fill(Gbps& rate, const FieldRule& rule) { fill(rate.value, rule); }
  void fill(Seconds& time, const FieldRule& /*rule*/) { time = Seconds(make<double>()); }
  void fill(Micros& time, const FieldRule& /*rule*/) { time = Micros(make<double>()); }
  void fill(UtcTime& time, const FieldRule& /*rule*/) { time = UtcTime(std::chrono::milliseconds(random_() >> 22)); }
  void fill(Gid& gid, const FieldRule& /*rule*/) {
    std::ranges::generate(gid, [&] { return make<std::uint8_t>(); });
  }
  void fill(PciAddress& address, const FieldRule& /*rule*/) {
    address = {make<std::uint32_t>(), make<std::uint8_t>(), make<std::uint8_t>(), make<std::uint8_t>()};
  }
  void fill(std::string& text, const FieldRule& /*rule*/) {
    constexpr auto pieces = std::to_array<std::string_view>(
        {"mlx5_0", " ", "\"", "\\", "/", "\n", "\x1b[2J", {"\0", 1}, "\x7f", "\u00e9", "\U0001F5F2"});
    text.clear();
    for (std::uint64_t left = below(4); left > 0; --left) {
      text += pieces.at(below(pieces.size()));
    }
  }
  void fill(std::map<std::string, std::string>& settings, const FieldRule& /*rule*/) {
    for (const std::string& name : make<std::vector<std::string>>()) {
      settings[name] = make<std::string>();
    }
  }
  void fill(CounterSet& counters, const FieldRule& /*rule*/) {
    for (const std::string& name : make<std::vector<std::string>>()) {
      counters.push_back({counter_named(make<DriverFamily>(), make<CounterGroup>(), name), make<std::uint64_t>(),
                          make<std::optional<Absence>>()});
    }
  }

  std::mt19937_64 random_;
};

void add_made_node(RunRecord& record, ValueMaker& maker) {
  const auto node = static_cast<NodeIndex>(record.nodes.size());
  record.nodes.push_back(maker.make<NodeInventory>());
  Link& link = record.links.emplace_back(maker.make<Link>());
  link.node = node;
  link.port = 0;
  TakenSnapshot& taken = record.snapshots.emplace_back(maker.make<TakenSnapshot>());
  taken.node = node;
  for (PortSnapshot& port : taken.snapshot.ports) {
    port.port = 0;
  }
  record.lost_nodes.emplace_back(maker.make<LostNode>()).node = node;
  FlowPlan& plan = record.flows.emplace_back(maker.make<FlowSample>()).plan;
  for (FlowEndpoint* end : {&plan.sender, &plan.receiver}) {
    end->link = static_cast<LinkIndex>(maker.below(record.links.size()));
    end->gpu = record.node_of(end->link).gpus.empty() ? std::nullopt : std::optional<GpuIndex>(0);
  }
  record.special_flows.emplace_back(maker.make<SpecialFlow>()).sample.plan = plan;
}

void check_for_any_seed(const std::function<bool(ValueMaker&)>& holds) {
  EXPECT_TRUE(rc::check([&](std::uint64_t seed) {
    ValueMaker maker(seed);
    RC_ASSERT(holds(maker));
  }));
}

template <typename... Bodies>
bool every_message_crosses(ValueMaker& maker, std::variant<Bodies...> (*decode)(std::string_view)) {
  const auto crosses = [&]<typename Body>(const Body& body) {
    return same_fields(std::get<Body>(decode(encode(std::variant<Bodies...>(body)))), body);
  };
  return (crosses(maker.make<Bodies>()) && ...);
}

TEST(RoundTrip, JournalWrittenInStepsReadsBackExactly) {
  const ScratchFolder folder;
  check_for_any_seed([&](ValueMaker& maker) {
    RunRecord record{.header = maker.make<RunHeader>()};
    JournalWriter journal(folder.path() / "record.jsonl");
    for (std::uint64_t left = maker.below(4); left > 0; --left) {
      journal.catch_up(record);
      add_made_node(record, maker);
    }
    record.end = maker.make<std::optional<RunEnd>>();
    journal.catch_up(record);
    const RunRecord read = read_journal(folder.path() / "record.jsonl");
    return same_fields(read.header, record.header) && same_fields(read.nodes, record.nodes) &&
           same_fields(read.links, record.links) && same_fields(read.snapshots, record.snapshots) &&
           same_fields(read.flows, record.flows) && same_fields(read.lost_nodes, record.lost_nodes) &&
           same_fields(read.special_flows, record.special_flows) && same_fields(read.end, record.end);
  });
  EXPECT_EQ(member_count<RunRecord>(), 11U) << "a new list needs its kind of line in the journal, and a check above";
}

TEST(RoundTrip, BaselineReadsBackExactly) {
  check_for_any_seed([](ValueMaker& maker) {
    const auto baseline = maker.make<Baseline>();
    std::ostringstream out;
    write_baseline(out, baseline);
    return same_fields(parse_baseline(out.str(), "baseline.json"), baseline);
  });
}

TEST(RoundTrip, PortHistoryReadsBackExactly) {
  const ScratchFolder folder;
  check_for_any_seed([&](ValueMaker& maker) {
    const auto ports = maker.make<std::vector<PortHistory>>();
    std::ostringstream out;
    write_port_history(out, ports);
    return same_fields(read_port_history(folder.write("ports.json", out.str())), ports);
  });
}

TEST(RoundTrip, EveryRequestAndReplyCrossesTheWireExactly) {
  check_for_any_seed([](ValueMaker& maker) {
    return every_message_crosses(maker, decode_request) && every_message_crosses(maker, decode_reply);
  });
}

}  // namespace
}  // namespace fabric_probe
