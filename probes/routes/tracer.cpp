#include "probes/routes/tracer.hpp"

#include <algorithm>
#include <deque>
#include <optional>
#include <utility>

namespace fabric_probe {
namespace {

/// A switch answers from its CPU, within milliseconds. A later answer still counts while the request lasts.
constexpr Seconds answer_wait{0.1};
/// Some routers quote no payload, so their answers can be told apart only while a flow has one packet in flight.
constexpr Seconds turn_within_flow{0.01};
constexpr Seconds path_length_lifetime{60};
constexpr std::uint32_t highest_traced_label = 16383;
constexpr std::uint32_t traced_queue_pair = 0x1a5;
/// They differ in low and high bits, since a switch may hash only some.
constexpr std::array<std::uint32_t, 3> other_queue_pairs{0x1a6, 0x2c4b, 0x75d13c};
constexpr int repeats_of_a_hop = 2;

}  // namespace

/// One request. Every query moves through its stages on its own, as its answers come in.
class Tracer::Session {
 public:
  Session(Tracer& tracer, const TraceRequest& request, TraceWire& wire)
      : tracer_(tracer), wire_(wire), first_serial_(tracer.next_serial_), deadline_(wire.now() + request.limit) {
    for (const RouteQuery& query : request.queries) {
      routes_.push_back({.query = query, .survey = &survey_for(query)});
    }
  }

  std::vector<Trace> run() {
    while (wire_.now() < deadline_) {
      for (auto& [ends, survey] : surveys_) {
        advance(survey);
      }
      for (Route& route : routes_) {
        advance(route);
      }
      const auto wake = send_what_is_due();
      if (!wake) {
        break;
      }
      for (const TraceAnswer& answer : wire_.receive(std::min(*wake, deadline_))) {
        take(answer);
      }
      give_up_on_late_answers();
    }
    for (Question& question : questions_) {
      land(question);
    }
    std::vector<Trace> traces;
    for (const Route& route : routes_) {
      traces.push_back(trace_of(route));
    }
    return traces;
  }

 private:
  struct Question;

  /// The questions of one stage.
  struct Batch {
    int open = 0;
    Seconds next_turn{0};
    std::string refusal;  // why a packet could not be sent
  };

  /// Learns the path length for all queries from one port to one peer.
  struct Survey {
    PortIndex port = 0;
    Gid address{};
    Source* source = nullptr;
    Peer* peer = nullptr;
    Batch batch;
    std::set<int> tried;  // hop limits
    bool done = false;
  };

  enum class Stage { path_length, hops, other_queue_pairs, repeats, done };

  struct Route {
    RouteQuery query;
    Survey* survey = nullptr;
    Stage stage = Stage::path_length;
    Batch batch;
    std::vector<const Question*> hops;  // from the second on
    const Question* deciding = nullptr;
    std::vector<const Question*> with_other_queue_pairs;
    std::vector<const Question*> repeats;
  };

  struct Question {
    TracePacket packet;
    Survey* survey = nullptr;
    Batch* batch = nullptr;
    IcmpAllowance* allowance = nullptr;
    int retries_left = 0;
    Seconds not_before{0};
    std::optional<Seconds> in_flight_until;
    bool open = true;
    RouteHop answer;
  };

  Survey& survey_for(const RouteQuery& query) {
    const auto [entry, is_new] = surveys_.try_emplace({query.port, query.peer});
    if (is_new) {
      Source& source = tracer_.sources_[query.port];
      Peer& peer = source.peers[query.peer];
      if (peer.length.tries() == 0 || wire_.now() - peer.first_asked > path_length_lifetime) {
        peer = {.first_asked = wire_.now()};
      }
      peer.length.resume();
      entry->second = {.port = query.port, .address = query.peer, .source = &source, .peer = &peer};
    }
    return entry->second;
  }

  Question& ask(Survey& survey, Batch& batch, std::uint32_t flow_label, int hop_limit) {
    ++batch.open;
    return questions_.emplace_back(Question{
        .packet = {.port = survey.port, .peer = survey.address, .flow_label = flow_label, .hop_limit = hop_limit},
        .survey = &survey,
        .batch = &batch,
        .allowance = &survey.source->tiers[hop_limit].if_spread});
  }

  Question& ask_as_roce(Route& route, int hop_limit, std::uint32_t queue_pair) {
    Question& question = ask(*route.survey, route.batch, route.query.flow_label, hop_limit);
    question.packet.queue_pair = queue_pair;
    if (const Peer& peer = *route.survey->peer; hop_limit == peer.length.safe_hop_limit()) {
      question.allowance = peer.last_router;
    }
    return question;
  }

  /// At once, unless the silence may be a rate limit's.
  Seconds time_to_retry(const Question& question) const {
    const Seconds now = wire_.now();
    const bool may_be_limited =
        question.survey->source->tiers[question.packet.hop_limit].if_one_router.ready_at(now) > now;
    return may_be_limited ? now + IcmpAllowance::refill_time - answer_wait : now;
  }

  void advance(Survey& survey) {
    if (survey.done || survey.batch.open > 0) {
      return;
    }
    PathLength& length = survey.peer->length;
    for (const int hop_limit : length.next_hop_limits()) {
      // Each on a route of its own, so that one black hole cannot take them all.
      const auto flow_label = highest_traced_label - static_cast<std::uint32_t>(length.tries() * 64 + hop_limit);
      Question& question = ask(survey, survey.batch, flow_label, hop_limit);
      if (hop_limit > PathLength::most_routers || hop_limit > length.routers().value_or(hop_limit)) {
        question.allowance = nullptr;  // it is meant for the peer
      } else if (!survey.tried.insert(hop_limit).second) {
        question.not_before = time_to_retry(question);
      }
    }
    survey.done = survey.batch.open == 0;
    if (survey.done && length.safe_hop_limit() > 0) {
      IcmpAllowance& last_router = survey.source->last_routers[length.farthest_address()];
      if (std::exchange(survey.peer->last_router, &last_router) != &last_router) {
        last_router.note_answer(wire_.now());
      }
    }
  }

  void ask_for_hops(Route& route) {
    Survey& survey = *route.survey;
    const int safe_hop_limit = survey.peer->length.safe_hop_limit();
    if (safe_hop_limit > 0 && !survey.source->first_hop.answered() && first_hops_asked_.insert(survey.port).second) {
      ask(survey, route.batch, route.query.flow_label, 1).retries_left = 1;
    }
    for (int hop_limit = 2; hop_limit <= safe_hop_limit; ++hop_limit) {
      Question& question = ask_as_roce(route, hop_limit, traced_queue_pair);
      question.retries_left = 1;
      route.hops.push_back(&question);
    }
  }

  /// The nearest hop after a choice of cables shows that choice.
  void ask_with_other_queue_pairs(Route& route) {
    const auto deciding = std::ranges::find_if(route.hops, [](const Question* hop) { return hop->answer.answered(); });
    if (!route.query.check_hashing || deciding == route.hops.end()) {
      return;
    }
    route.deciding = *deciding;
    for (const std::uint32_t queue_pair : other_queue_pairs) {
      route.with_other_queue_pairs.push_back(&ask_as_roce(route, route.deciding->packet.hop_limit, queue_pair));
    }
  }

  static bool any_differs(const Route& route, const std::vector<const Question*>& questions) {
    return std::ranges::any_of(questions, [&](const Question* question) {
      return question->answer.answered() && question->answer != route.deciding->answer;
    });
  }

  void advance(Route& route) {
    while (route.stage != Stage::done && route.survey->done && route.batch.open == 0) {
      route.stage = static_cast<Stage>(static_cast<int>(route.stage) + 1);
      if (route.stage == Stage::hops) {
        ask_for_hops(route);
      } else if (route.stage == Stage::other_queue_pairs) {
        ask_with_other_queue_pairs(route);
      } else if (route.stage == Stage::repeats && any_differs(route, route.with_other_queue_pairs)) {
        for (int repeat = 0; repeat < repeats_of_a_hop; ++repeat) {
          route.repeats.push_back(&ask_as_roce(route, route.deciding->packet.hop_limit, traced_queue_pair));
        }
      }
    }
  }

  /// When there is next something to do. Absent once every question is closed.
  std::optional<Seconds> send_what_is_due() {
    std::optional<Seconds> wake;
    for (Question& question : questions_) {
      if (question.open) {
        const Seconds next = question.in_flight_until ? *question.in_flight_until : send_if_due(question);
        wake = std::min(next, wake.value_or(next));
      }
    }
    return wake;
  }

  Seconds send_if_due(Question& question) {
    const Seconds now = wire_.now();
    const IcmpAllowance* allowance = question.allowance;
    const Seconds allowed = allowance != nullptr ? allowance->ready_at(now) : now;
    const Seconds turn = question.packet.queue_pair ? question.batch->next_turn : now;
    const Seconds due = std::max({allowed, turn, question.not_before});
    const bool may_come_sooner = allowance != nullptr && allowance->awaits_answers() && question.not_before < deadline_;
    const bool is_unsafe =
        question.packet.queue_pair && question.packet.hop_limit > question.survey->peer->length.safe_hop_limit();
    if (is_unsafe || (due + turn_within_flow > deadline_ && !may_come_sooner)) {
      close(question);
      return now;
    }
    if (due > now) {
      return due;
    }
    question.packet.serial = tracer_.next_serial_++;
    asked_by_serial_.push_back(&question);
    if (auto refusal = wire_.send(question.packet)) {
      question.batch->refusal = std::move(*refusal);
      close(question);
      return now;
    }
    if (question.allowance != nullptr) {
      question.allowance->note_sent();
    }
    question.batch->next_turn = now + turn_within_flow;
    return question.in_flight_until.emplace(now + answer_wait);
  }

  static void land(Question& question) {
    if (std::exchange(question.in_flight_until, std::nullopt) && question.allowance != nullptr) {
      question.allowance->note_no_longer_in_flight();
    }
  }

  static void close(Question& question) {
    land(question);
    if (std::exchange(question.open, false)) {
      --question.batch->open;
    }
  }

  void take(const TraceAnswer& answer) {
    if (answer.serial - first_serial_ >= asked_by_serial_.size()) {
      return;  // to an earlier request
    }
    const Seconds now = wire_.now();
    Question& question = *asked_by_serial_[answer.serial - first_serial_];
    const int hop_limit = question.packet.hop_limit;
    Source& source = *question.survey->source;
    question.survey->peer->length.note(hop_limit, answer);
    question.batch->next_turn = now;
    close(question);
    if (answer.from_peer) {
      return;
    }
    question.answer = answer.router;
    if (hop_limit == 1) {
      source.first_hop = answer.router;
    }
    Tier& tier = source.tiers[hop_limit];
    tier.addresses.insert(answer.router.address);
    tier.if_spread.share_among(static_cast<int>(tier.addresses.size()));
    tier.if_spread.note_answer(now);
    tier.if_one_router.note_answer(now);
    if (question.allowance != nullptr && question.allowance != &tier.if_spread) {
      question.allowance->note_answer(now);
    }
  }

  void give_up_on_late_answers() {
    const Seconds now = wire_.now();
    for (Question& question : questions_) {
      if (!question.in_flight_until || *question.in_flight_until > now) {
        continue;
      }
      if (question.retries_left-- > 0) {
        land(question);
        question.not_before = time_to_retry(question);
      } else {
        close(question);
      }
    }
  }

  static Trace trace_of(const Route& route) {
    const Survey& survey = *route.survey;
    const auto routers = survey.peer->length.routers();
    if (!route.batch.refusal.empty()) {
      return {.outcome = TraceOutcome::unavailable, .reason = route.batch.refusal};
    }
    if (!routers) {
      return {
          .outcome = TraceOutcome::unavailable,
          .reason = survey.batch.refusal.empty() ? "neither the peer nor any router answered" : survey.batch.refusal};
    }
    Trace trace;
    trace.hops.push_back(survey.source->first_hop);
    for (const Question* hop : route.hops) {
      trace.hops.push_back(hop->answer);
    }
    trace.hops.resize(static_cast<std::size_t>(*routers));
    if (any_differs(route, route.with_other_queue_pairs)) {
      trace.outcome = any_differs(route, route.repeats) ? TraceOutcome::varies : TraceOutcome::hashes_queue_pair;
    }
    return trace;
  }

  Tracer& tracer_;
  TraceWire& wire_;
  std::uint32_t first_serial_;
  Seconds deadline_;
  std::map<std::pair<PortIndex, Gid>, Survey> surveys_;
  std::deque<Route> routes_;
  std::deque<Question> questions_;
  std::vector<Question*> asked_by_serial_;  // from `first_serial_` on
  std::set<PortIndex> first_hops_asked_;
};

std::vector<Trace> Tracer::trace(const TraceRequest& request, TraceWire& wire) {
  return Session(*this, request, wire).run();
}

}  // namespace fabric_probe
