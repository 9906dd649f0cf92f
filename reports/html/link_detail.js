// One link: its paths from memory to the switch with the faulty hop marked, its partners and its counters.

const problems = data.findings.filter((finding) => finding.severity !== "note")
  .map((finding) => ({ ...finding, links: new Set(finding.links) }));

function findingsAbout(link) {
  return problems.filter((finding) => {
    if (finding.links.size) return finding.links.has(link.id);
    if (finding.code === "missing-device") return false;  // none of the links that are there
    if (finding.hosts.length) return finding.hosts.includes(link.host);
    if (link.status !== "affected") return false;
    if (finding.scope === "switch-link") return finding.end_switches.includes(switchOf(link));
    if (finding.scope === "rail") return finding.part === `rail ${link.rail}`;
    return finding.scope === "fabric" || !finding.part || finding.part.split(" - ").includes(switchOf(link));
  });
}

/** Whether the finding points at this stop of a path. It marks no narrower a part than the evidence names. */
function pointsAt(finding, stop) {
  const { code, site, scope, part } = finding;
  if (site === "pcie" && (part || code === "acs-redirect")) {
    if (stop.addresses?.includes(part)) return true;
    return code === "acs-redirect" && stop.kind === "turn" && stop.gpu && !stop.named.includes(part);
  }
  if (scope === "gpu-path" || site === "gpu") {
    return stop.gpu && (stop.kind === "turn" || stop.gpuSide) && (scope !== "gpu-path" || !part || part === stop.gpu);
  }
  if (scope === "switch") return stop.kind === "switch";
  if (["rail", "fabric", "path", "switch-link"].includes(scope)) return stop.kind === "fabric";
  return stop.kind === (scope === "link" && site === "cable" ? "cable" : "adapter");
}

function pathStops(link, detail, gpu) {
  const portHops = detail?.hops ?? [];
  const shared = (hop) => portHops.some((other) => other.lower === hop.lower) && gpu?.hops.some((other) => other.lower === hop.lower);
  const wire = (hop, gpuSide) => ({ wire: true, title: hop.state || "PCIe", text: hop.lower, addresses: [hop.lower, hop.upper], gpuSide });
  const bridged = (hops, gpuSide) => hops.flatMap((hop, at) => [at > 0 && { title: "PCIe switch" }, wire(hop, gpuSide)]);
  const down = bridged(portHops.filter((hop) => !shared(hop)).reverse());
  const inside = !gpu ? [{ title: "Host memory", text: link.host }, down] : [
    { title: "GPU", text: gpu.pci, note: gpu.model },
    bridged(gpu.hops.filter((hop) => !shared(hop)), true),
    { kind: "turn", title: gpu.hops.some(shared) ? "PCIe switch" : "CPU" }, down];
  const stops = [inside, !gpu && !down.length && { wire: true, title: "PCIe" },
    { kind: "adapter", title: "Adapter", text: link.id.slice(link.host.length + 1), note: detail?.model },
    { kind: "cable", wire: true, title: link.speed ? `${+link.speed.toFixed(1)} Gb/s` : "", text: "port or cable" },
    { kind: "switch", title: "Switch", text: link.switchPort || "not mapped" },
    { wire: true }, { kind: "fabric", title: "Fabric", text: railName(link.rail) },
  ].flat(2).filter(Boolean);
  const named = stops.flatMap((stop) => stop.addresses ?? []);
  return stops.map((stop) => ({ ...stop, named, gpu: gpu?.pci }));
}

function pathLane(link, detail, gpu, findings) {
  const [tx, rx] = gpu ? [gpu.tx, gpu.rx] : [link.tx, link.rx];
  const stop = (at) => {
    const finding = findings.find((candidate) => pointsAt(candidate, at));
    return el(`li.${at.wire ? "wire" : "part"}.${finding ? `marked.${finding.severity}` : ""}`, at.note ? { title: at.note } : {},
      finding && el("em", `${SIGNS[finding.severity]} ${finding.code} ${{ tx: "→", rx: "←", both: "↔" }[finding.direction] ?? ""}`),
      el("b", at.title), el("span", at.text));
  };
  return el("div.lane", el("h3", gpu ? "From GPU memory" : "From host memory",
    el("span", `sends ${figure(tx)} Gb/s, receives ${figure(rx)} Gb/s`)),
  el("div.scroll", el("ol.path", pathStops(link, detail, gpu).map(stop))));
}

function partnersTable(link, linkButton) {
  const partners = new Map();
  const note = (partner, pair, way) => partners.set(partner, { ...partners.get(partner), partner, [way]: pair });
  pairsFrom(link).forEach((pair) => note(pair.receiver, pair, "out"));
  pairsTo(link).forEach((pair) => note(pair.sender, pair, "in"));
  if (!partners.size) return hint(data.flows_left_out ? "None of its flows is on this page." : "It met no partner.");
  const column = (title, way, field) => ({
    title, numeric: true, key: (row) => row[way]?.[field] ?? null,
    cell: (row) => (field === "rate" && row[way]?.failure ? el("b.error", `× ${row[way].failure}`) : figure(row[way]?.[field])),
  });
  return sortedTable([
    { title: "partner", key: (row) => row.partner.id, cell: (row) => linkButton(row.partner) },
    column("Gb/s to", "out", "rate"), column("Gb/s from", "in", "rate"),
    column("retries/s to", "out", "retries"), column("retries/s from", "in", "retries"),
  ], [...partners.values()], "partner", 8).node;
}

function countersTable(detail) {
  if (!detail) return hint("Left out to bound the page, which keeps the paths and counters of the worst links. record.jsonl has them all.");
  if (!detail.counters) return hint(`Not available: ${detail.whyNoCounters}.`);
  if (!detail.counters.length) return hint("No counter moved.");
  const counted = (row) => typeof row.change === "number";
  const alarming = (row) => row.error && counted(row);
  return plainTable([
    { title: "counter", cell: (row) => (alarming(row) ? el("b.error", `! ${row.name}`) : row.name) },
    { title: "change", numeric: true, cell: (row) => (counted(row) ? `+${whole(row.change)}` : row.change) },
  ], detail.counters.sort((a, b) => alarming(b) - alarming(a)));
}

function linkDetail(link, linkButton) {
  const detail = detailOf(link), findings = findingsAbout(link);
  const facts = [["GUID", detail?.guid], ["model", detail?.model], ["firmware", detail?.firmware], ["driver", detail?.driver],
    ["kernel", detail?.kernel], ["latency", link.p50 !== null && `${figure(link.p50)} µs`]].filter(([, value]) => value);
  const gpus = detail?.gpus ?? [];
  return [
    el("h3.title", badge(link.status), el("span.place", link.id)),
    el("dl", facts.map(([name, value]) => el("div", el("dt", name), el("dd", value)))),
    data.source !== "imported" && [...gpus, null].map((gpu) => pathLane(link, detail, gpu, findings)),
    data.pairs && el("div.halves", el("div", el("h3", "Partners"), partnersTable(link, linkButton)),
      data.details && el("div", el("h3", "Counters, from start to end"), countersTable(detail))),
  ];
}
