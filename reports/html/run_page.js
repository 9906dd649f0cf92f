// Puts the page of one run together.

function linksSection(linkButton) {
  const measured = (title, field) => links.some((link) => link[field] !== null) &&
    { title, numeric: true, key: (link) => link[field], cell: (link) => figure(link[field]) };
  const table = sortedTable([
    { title: "link", key: (link) => link.id, cell: linkButton },
    { title: "status", key: (link) => -link.rank, cell: (link) => badge(link.status) },
    links.some((link) => link.switchPort) &&
      { title: "switch port", key: (link) => link.switchPort || null, cell: (link) => link.switchPort || "–" },
    rails.length > 1 && { title: "rail", numeric: true, key: (link) => link.rail, cell: (link) => link.rail ?? "–" },
    { title: "speed", numeric: true, key: (link) => link.speed, cell: (link) => (link.speed ? `${link.speed}G` : "–") },
    measured("tx Gb/s", "tx"), measured("rx Gb/s", "rx"), measured("GPU tx", "gpuTx"),
    measured("GPU rx", "gpuRx"), measured("loopback", "loopback"), measured("p50 µs", "p50"), measured("p99 µs", "p99"),
    measured("retries/s", "retries"), measured("errors/bit <", "errorBound"),
  ].filter(Boolean), worstFirst, "link");

  const wanted = { text: "", status: "", rail: "" };
  const want = (name) => (value) => {
    wanted[name] = value;
    table.filter((link) => (!wanted.status || link.status === wanted.status) && (!wanted.rail || `${link.rail}` === wanted.rail) &&
      (!wanted.text || `${link.id} ${link.switchPort}`.toLowerCase().includes(wanted.text)));
  };
  const tallies = data.statuses.map((status) => [status, links.filter((link) => link.status === status).length])
    .filter(([, count]) => count > 0).map(([status, count]) => [status, `${status} (${whole(count)})`]);
  return section("links", "Links", [
    searchBox("link or switch", want("text")),
    chooser("Status", [["", "any"], ...tallies.reverse()], "", want("status")),
    rails.length > 1 && chooser("Rail", [["", "any"], ...rails.map((rail) => [rail, rail])], "", want("rail")),
  ], table.node);
}

function keepDrawn(views) {
  const draw = () => views.filter(Boolean).forEach((view) => view.draw());
  draw();
  let pending;
  addEventListener("resize", () => {
    clearTimeout(pending);
    pending = setTimeout(draw, 150);
  });
}

function showRunPage() {
  const fabric = cables.length > 0 && fabricSection();
  const cableJump = (id) => cablesById.has(id) && fabric.cableButton(cablesById.get(id));
  if (!links.length) {
    showPage([findingsSection(cableJump), fabric.node], !fabric);
    return keepDrawn([fabric]);
  }
  const detail = el("div");
  const linkButton = (link) => button(link.id, () => openLink(link), "link");
  const heatMap = links.length > 1 && heatMapSection(openLink), matrix = data.pairs && pairMatrixSection(openLink);
  let shown = null;

  function showLink(link) {
    if (link === shown) return;
    shown = link;
    fill(detail, linkDetail(link, linkButton));
    matrix?.follow(link);
  }

  function openLink(link) {
    showLink(link);
    addressLink(link.id);
    reveal("link");
  }

  const drawsPaths = data.subject === "probe" || data.subject === "local";
  const findings = findingsSection((id) => (drawsPaths && linksById.has(id) ? linkButton(linksById.get(id)) : cableJump(id)));
  const inTheFabric = fabric && markOf(cablesWorstFirst[0]), manyFaults = faultCount > FEW_FAULTS;
  const maps = inTheFabric && !manyFaults ? [fabric.node, heatMap?.node] : [heatMap?.node, inTheFabric && fabric.node];
  showPage([manyFaults ? [maps, findings] : [findings, maps], section("link", "Link", null, detail), matrix?.node,
    !inTheFabric && fabric.node, linksSection(linkButton)], !drawsPaths);
  const named = linksById.get(data.findings.find((finding) => finding.severity !== "note")?.links[0]);
  const followAddress = () => showLink(linksById.get(addressedLink()) ?? shown ?? named ?? worstFirst[0]);
  followAddress();
  addEventListener("hashchange", followAddress);
  keepDrawn([heatMap, fabric]);
}

showRunPage();
