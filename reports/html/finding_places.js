// Which cells of the heat map each finding bears on.

const hostsNamed = data.findings.flatMap((finding) => finding.hosts);
const hosts = [...new Set([...links.map((link) => link.host), ...hostsNamed])].sort(natural);
const columnOfHost = new Map(hosts.map((host, column) => [host, column]));
const rowOfRail = new Map(rails.map((rail, row) => [rail, row]));

// A cell is one number, so that sets of them stay small and quick.
const cellNumber = (column, row) => column * rails.length + row;
const cellPlace = (cell) => [Math.floor(cell / rails.length), cell % rails.length];
const cellOfLink = (link) => cellNumber(columnOfHost.get(link.host), rowOfRail.get(link.rail));
const linkInCell = new Map([...worstFirst].reverse().map((link) => [cellOfLink(link), link]));  // the worst of a place wins
const linksOnSwitch = groupBy(links.filter((link) => link.switchPort), switchOf);
const cellsOfHost = (host) => rails.map((_, row) => cellNumber(columnOfHost.get(host), row));
const cellsOfSwitch = (name) => (linksOnSwitch.get(name) ?? []).map(cellOfLink);

/** A link, a host, a switch, a rail, or the leaf at the end of a switch link. */
function cellsOfName(name) {
  if (linksById.has(name)) return [cellOfLink(linksById.get(name))];
  if (columnOfHost.has(name)) return cellsOfHost(name);
  if (cablesById.has(name)) return [cablesById.get(name).lower, cablesById.get(name).upper].flatMap((end) => cellsOfSwitch(end.name));
  const row = rails.findIndex((rail) => name === `rail ${rail}`);
  return row >= 0 ? hosts.map((_, column) => cellNumber(column, row)) : name.split(" - ").flatMap(cellsOfSwitch);
}

function cellsOfFinding(finding) {
  const named = finding.links.filter((id) => linksById.has(id)).flatMap(cellsOfName);
  if (named.length) return named;
  const ofHosts = finding.hosts.flatMap(cellsOfHost);
  const empty = finding.code === "missing-device" ? ofHosts.filter((cell) => !linkInCell.has(cell)) : [];
  const wider = [finding.part, ...finding.candidate_ids, ...finding.end_switches].filter(Boolean);
  const cells = [empty, ofHosts].find((list) => list.length) ?? wider.flatMap(cellsOfName);
  if (cells.length || finding.severity === "note" || finding.scope === "switch-link") return cells;
  const victims = links.filter((link) => link.status === "affected");
  return (victims.length || finding.scope !== "fabric" ? victims : links).map(cellOfLink);
}

/** {number, finding, cells}, in the order of the findings. */
function placedFindings() {
  return data.findings.map((finding, at) => ({ number: at + 1, finding, cells: new Set(cellsOfFinding(finding)) }));
}
