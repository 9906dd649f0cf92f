#include "runner/schedule/pairings.hpp"

#include <numeric>
#include <random>

namespace fabric_probe {
namespace {

/// Pairs each place of the first half with one of the second that is not its neighbour. An odd count leaves out the
/// middle place.
Pairing far_pairing(std::uint32_t count, std::uint64_t seed) {
  const std::uint32_t half = count / 2;
  std::vector<std::uint32_t> far(half);
  std::iota(far.begin(), far.end(), count - half);
  std::mt19937_64 random(seed);
  const auto has_neighbours = [&] { return far.front() == count - 1 || far.back() == half; };
  do {
    for (std::uint32_t at = half; at > 1; --at) {  // std::shuffle differs between libraries
      std::swap(far[at - 1], far[random() % at]);
    }
  } while (has_neighbours());
  Pairing pairing;
  for (std::uint32_t at = 0; at < half; ++at) {
    pairing.emplace_back(at, far[at]);
  }
  return pairing;
}

}  // namespace

std::vector<Pairing> near_pairings(std::uint32_t count) {
  if (count < 3) {
    return count == 2 ? std::vector<Pairing>{Pairing{{0, 1}}} : std::vector<Pairing>{};
  }
  std::vector<Pairing> pairings(count % 2 == 0 ? 2 : 3);
  for (std::uint32_t place = 0; place + 1 < count; ++place) {
    pairings[place % 2].emplace_back(place, place + 1);
  }
  pairings.back().emplace_back(count - 1, 0);
  return pairings;
}

std::vector<Pairing> survey_pairings(std::uint32_t count, std::uint64_t seed) {
  std::vector<Pairing> pairings = near_pairings(count);
  if (count <= 3) {
    return pairings;
  }
  if (count == 5) {  // the middle place's far partners are the two ends, which are busy closing the ring
    return {Pairing{{0, 1}, {2, 3}}, Pairing{{1, 2}, {3, 4}}, Pairing{{4, 0}, {1, 3}}, Pairing{{0, 2}, {1, 4}}};
  }
  if (count % 2 == 1) {
    pairings.back().emplace_back(count / 2, 1);  // the middle place, which the far pairing leaves out
  }
  pairings.push_back(far_pairing(count, seed));
  return pairings;
}

std::uint32_t all_pairs_turns(std::uint32_t count) {
  return count < 2 ? 0 : count - 1 + count % 2;
}

// The circle method: all places but the last sit on a circle and pair off across it.
Pairing all_pairs_pairing(std::uint32_t count, std::uint64_t turn) {
  const std::uint32_t circle = all_pairs_turns(count);
  Pairing pairing;
  if (circle == 0) {
    return pairing;
  }
  const auto pivot = static_cast<std::uint32_t>(turn % circle);
  if (circle < count) {
    pairing.emplace_back(pivot, circle);
  }
  for (std::uint32_t step = 1; step <= circle / 2; ++step) {
    pairing.emplace_back((pivot + step) % circle, (pivot + circle - step) % circle);
  }
  return pairing;
}

}  // namespace fabric_probe
