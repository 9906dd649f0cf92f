// The cables between switches, and the tier of each switch. No map states tiers, so they are read from the cabling.

const switches = data.switches.map((name) => ({ name, peers: new Set(), tier: 0, uplinks: [] }));
const cables = data.switch_links.map(([id, one, onePort, other, otherPort, rank, speed, labels]) => ({
  id, rank, speed, labels, status: data.statuses[rank],
  lower: switches[one], lowerPort: onePort, upper: switches[other], upperPort: otherPort,
}));
const cablesById = new Map(cables.map((cable) => [cable.id, cable]));
const switchName = (unit) => unit.name || "unknown switch";
const cableEnd = (unit, port) => (port ? `${switchName(unit)}:${port}` : switchName(unit));
const cableEnds = (cable) => `${cableEnd(cable.lower, cable.lowerPort)} – ${cableEnd(cable.upper, cable.upperPort)}`;

/** How many cables lie between each switch that can be reached and the nearest of these. */
function distancesFrom(starts) {
  const distances = new Map(starts.map((unit) => [unit, 0]));
  for (const [unit, distance] of distances) {
    for (const peer of unit.peers) if (!distances.has(peer)) distances.set(peer, distance + 1);
  }
  return distances;
}

/** Leaves of one pod share most of their spines, whereas a core switch has at most half of its own in one pod. */
function isPeerOfALeaf(unit, leafOfSpine) {
  const tried = new Set([...unit.peers].map((spine) => leafOfSpine.get(spine)).filter(Boolean));
  return [...tried].some((leaf) => 2 * [...unit.peers].filter((spine) => leaf.peers.has(spine)).length > unit.peers.size);
}

/** Leaves hold the job's hosts, or are cabled as those are. Where none is known, one with the fewest peers starts. */
function assignTiers() {
  for (const { lower, upper } of cables) {
    lower.peers.add(upper);
    upper.peers.add(lower);
  }
  const withHosts = new Set(links.filter((link) => link.switchPort).map(switchOf));
  const firstEnds = new Set(cables.map((cable) => cable.lower));
  const leafFirst = [...switches].sort((a, b) => a.peers.size - b.peers.size || firstEnds.has(b) - firstEnds.has(a));
  const placed = new Set();
  for (const known of [switches.filter((unit) => withHosts.has(unit.name)), ...leafFirst.map((unit) => [unit])]) {
    if (!known.length || placed.has(known[0])) continue;
    const leafOfSpine = new Map(known.flatMap((leaf) => [...leaf.peers].map((spine) => [spine, leaf])));
    const leaves = [...distancesFrom(known)].filter(([unit, distance]) =>
      distance === 0 || distance === 4 || (distance === 2 && isPeerOfALeaf(unit, leafOfSpine))).map(([unit]) => unit);
    for (const [unit, distance] of distancesFrom(leaves)) {
      unit.tier = distance;
      placed.add(unit);
    }
  }
  for (const cable of cables) {
    if (cable.lower.tier > cable.upper.tier) {
      Object.assign(cable, { lower: cable.upper, lowerPort: cable.upperPort, upper: cable.lower, upperPort: cable.lowerPort });
    }
    cable.lower.uplinks.push(cable);
  }
  switches.sort((a, b) => a.tier - b.tier || natural(a.name, b.name)).forEach((unit, order) => { unit.order = order; });
  for (const unit of switches) unit.uplinks.sort((a, b) => natural(a.lowerPort, b.lowerPort) || a.upper.order - b.upper.order);
  return switches.some((unit) => withHosts.has(unit.name));
}

const tiersAreKnown = assignTiers();
const tierName = (tier) => (tiersAreKnown && ["leaves", "spines", "cores"][tier]) || "switches";

// Each cable and switch keeps the worst finding that names it, or that cannot rule it out.
const switchesByName = new Map(switches.map((unit) => [unit.name, unit]));
for (const finding of data.findings.filter(({ severity }) => severity !== "note")) {
  for (const name of [finding.part, ...finding.candidate_ids].filter(Boolean)) {
    const named = cablesById.get(name) ?? switchesByName.get(name);
    if (named) named.finding ??= finding;
  }
}

/** "fault" or "suspect" for a cable or switch to be marked. One of several candidates is only a suspect. */
function markOf(part) {
  if (part.finding) return part.finding.candidate_ids.length ? "suspect" : part.finding.severity;
  return { suspect: "suspect", degraded: "fault", down: "fault" }[part.status];
}
const markWeight = (part) => ({ fault: 2, suspect: 1 })[markOf(part)] ?? 0;
const cablesWorstFirst = [...cables].sort((a, b) => markWeight(b) - markWeight(a) || b.rank - a.rank);
