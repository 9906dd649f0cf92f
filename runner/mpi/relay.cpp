#include "runner/mpi/relay.hpp"

#include <cstring>

namespace fabric_probe {
namespace {

/// Far below the time after which the first rank asks a node itself, so that one silent node costs the rest nothing.
constexpr Seconds longest_hold{0.1};

struct ParcelLabel {
  Rank rank = 0;
  std::uint32_t bytes = 0;
};

}  // namespace

std::string pack_bundle(std::span<const Parcel> parcels) {
  std::string bytes;
  for (const Parcel& parcel : parcels) {
    const ParcelLabel label{parcel.rank, static_cast<std::uint32_t>(parcel.body.size())};
    bytes.append(reinterpret_cast<const char*>(&label), sizeof label).append(parcel.body);
  }
  return bytes;
}

std::vector<Parcel> unpack_bundle(std::string_view bytes) {
  std::vector<Parcel> parcels;
  for (ParcelLabel label; bytes.size() >= sizeof label; bytes.remove_prefix(label.bytes)) {
    std::memcpy(static_cast<void*>(&label), bytes.data(), sizeof label);
    bytes.remove_prefix(sizeof label);
    if (label.bytes > bytes.size()) {
      break;
    }
    parcels.push_back({label.rank, std::string(bytes.substr(0, label.bytes))});
  }
  return parcels;
}

std::optional<Parcel> Relay::pass_on(const Letter& bundle) {
  std::vector<Parcel> requests = unpack_bundle(bundle.body);
  if (requests.empty()) {
    return std::nullopt;
  }
  serial_ = bundle.serial;
  own_rank_ = requests.front().rank;
  awaited_ = {own_rank_};
  replies_.clear();
  for (Parcel& request : std::span(requests).subspan(1)) {
    awaited_.insert(request.rank);
    mailbox_.send({request.rank, LetterKind::request, serial_, std::move(request.body)});
  }
  return std::move(requests.front());
}

void Relay::collect(std::uint64_t serial, Parcel reply) {
  if (serial == serial_ && awaited_.erase(reply.rank) > 0) {
    if (replies_.empty()) {
      oldest_reply_.restart();
    }
    replies_.push_back(std::move(reply));
  }
}

void Relay::send_what_is_due() {
  if (!replies_.empty() && (awaited_.empty() || oldest_reply_.elapsed() >= longest_hold)) {
    mailbox_.send({first_rank, LetterKind::reply_bundle, serial_, pack_bundle(replies_)});
    replies_.clear();
  }
}

}  // namespace fabric_probe
