// The page of a folder of runs: the open faults, a chart of one link, the ages of the parts, and what changed.

const runs = data.runs.map(([name, started, verdict, linkCount, findingCount, median, kind]) =>
  ({ name, started, verdict, linkCount, findingCount, median, kind }));
const trends = data.trends.map(([id, guid, trend, runCount, best, recent, blamedIn, offender, replaced, formerIds, words, age,
  sampledIn, tx, rx, gpuTx, gpuRx, retries, light]) =>
  ({ id, guid, trend, runCount, best, recent, blamedIn, offender, replaced, formerIds, words, age, sampledIn, tx, rx, gpuTx, gpuRx,
    retries, light, change: best && recent / best - 1 }));
const faultOf = ([place, link, code, scope, first, last, sightings, note]) => ({ place, link, code, scope, first, last, sightings, note });
const trendsById = new Map([...trends].reverse().map((link) => [link.id, link]));
const changes = data.version_changes.map(([run, steps, hosts, newlyBlamed, share, moved]) =>
  ({ run, steps, hosts, newlyBlamed, share, moved }));

const signedPercent = (share) => (share === null ? "–" : `${share < 0 ? "−" : "+"}${Math.abs(100 * share).toFixed(1)}%`);
const trendWords = (link) => link.words;
const isAlarming = (link) => !link.replaced && (link.trend === "decaying" || link.offender);
const trendLabel = (link) => (isAlarming(link) ? el("span.badge.suspect", el("b", "?"), trendWords(link)) : trendWords(link));

const ageColumn = (title, age) => ({ title, numeric: true, key: (row) => age(row)[1] ?? Infinity, cell: (row) => age(row)[0] });

const SENDING = { colour: ACCENT, dots: true }, RECEIVING = { colour: "#b86a00", dash: [7, 4], dots: true };

/** `range` keeps a chart tall enough for noise to look like noise. */
const rateRange = (low, high) => [Math.min(high * 0.944, low - high * 0.004), high * 1.004];
const MEASURES = {
  rate: { title: "rate from host memory", unit: "Gb/s", range: rateRange, lines: [["sending", "tx", SENDING], ["receiving", "rx", RECEIVING]] },
  gpu: { title: "rate from GPU memory", unit: "Gb/s", range: rateRange, lines: [["sending", "gpuTx", SENDING], ["receiving", "gpuRx", RECEIVING]] },
  retries: { title: "retries", unit: "per s", range: (low, high) => [0, Math.max(2, high * 1.1)], lines: [["retries", "retries", SENDING]] },
  light: { title: "light", unit: "dBm", range: (low, high) => [Math.min(high - 3, low - 0.3), high + 0.3], lines: [["dimmest lane", "light", SENDING]] },
};

/** [run, value] for each run that measured it. */
const pointsOf = (link, series) => link[series].map((value, at) => [link.sampledIn[at], value]).filter(([, value]) => value !== null);
function chartRange(measure, points) {
  const values = points.map(([, value]) => value);
  return measure.range(values.reduce((a, b) => Math.min(a, b)), values.reduce((a, b) => Math.max(a, b)));
}

function drawSeries(context, points, x, y, { colour, dash = [], width = 2, dots }) {
  Object.assign(context, { strokeStyle: colour, fillStyle: colour, lineWidth: width, lineJoin: "round" });
  context.setLineDash(dash);
  context.beginPath();
  points.forEach(([run, value]) => context.lineTo(x(run), y(value)));
  context.stroke();
  if (dots) points.forEach(([run, value]) => context.fillRect(x(run) - 2, y(value) - 2, 4, 4));
}

function sparkline(link) {
  const [tx, rx] = link.tx ? [pointsOf(link, "tx"), pointsOf(link, "rx")] : [[], []];
  if (tx.length + rx.length === 0) return "–";
  const canvas = el("canvas", { "aria-hidden": "true" }), context = sizedContext(canvas, 150, 22);
  const [low, high] = chartRange(MEASURES.rate, [...tx, ...rx]);
  const x = (run) => (150 * (run + 0.5)) / runs.length, y = (value) => 21 - (20 * (value - low)) / (high - low);
  drawSeries(context, tx, x, y, { ...SENDING, width: 1.2, dots: false });
  drawSeries(context, rx, x, y, { ...RECEIVING, width: 1.2, dash: [3, 2], dots: false });
  return canvas;
}

function trendChart(link, measure, width) {
  if (!link.tx) return hint("Left out to bound the page, which keeps the runs of the worst links.");
  const lines = measure.lines.map(([name, series, style]) => [name, pointsOf(link, series), style]);
  if (lines.every(([, points]) => points.length === 0)) return hint(`No run measured its ${measure.title}.`);
  if (measure === MEASURES.rate) {
    const medians = link.sampledIn.map((run) => [run, runs[run].median]).filter(([, value]) => value !== null);
    lines.push(["median link", medians, { colour: "#7d8995", dash: [2, 3], width: 1.5 }]);
  }
  const height = 290, left = 52, right = width - 130, top = 24, bottom = height - 26;
  const canvas = el("canvas", { role: "img", "aria-label": `The ${measure.title} of ${link.id} by run: ${trendWords(link)}` });
  const context = sizedContext(canvas, width, height);
  const [low, high] = chartRange(measure, lines.flatMap(([, points]) => points));
  const x = (run) => left + ((right - left) * (run + 0.5)) / runs.length;
  const y = (value) => bottom - ((bottom - top) * (value - low)) / (high - low);
  const stride = x(1) - x(0), decade = 10 ** Math.floor(Math.log10((high - low) / 3));
  const tick = decade * [5, 2, 1].find((factor) => decade * factor <= (high - low) / 3);
  context.fillStyle = "#fceae7";
  link.blamedIn.forEach((run) => context.fillRect(x(run) - stride / 2, top, stride + 0.5, bottom - top));
  link.blamedIn.forEach((run) => drawText(context, "!", x(run), bottom - 9, { align: "center", bold: true, colour: ALARM }));
  for (let value = Math.ceil(low / tick) * tick; value < high; value += tick) {
    context.fillStyle = RULE;
    context.fillRect(left, y(value), right - left, 1);
    drawText(context, `${+value.toFixed(6)}`, left - 8, y(value), { align: "right" });
  }
  drawText(context, measure.unit, left - 8, 8, { align: "right", bold: true });
  for (let run = 0; run < runs.length; run += Math.ceil(90 / stride)) {
    drawText(context, runs[run].started.slice(0, 10), x(run), bottom + 14, { align: "center" });
  }
  for (const { run, steps } of changes.filter((change) => change.hosts.some((host) => link.id.startsWith(`${host}:`)))) {
    context.fillStyle = "#6b4fa1";
    context.fillRect(x(run) - stride / 2, top - 6, 1.5, bottom - top + 6);
    drawText(context, steps.split(" ")[0], x(run) - stride / 2, top - 14, { align: "center", colour: "#6b4fa1" });
  }
  [...lines.entries()].reverse().forEach(([at, [name, points, style]]) => {
    drawSeries(context, points, x, y, style);
    drawSeries(context, [[0, 0], [1, 0]], (end) => right + 14 + 26 * end, () => top + 10 + 20 * at, { ...style, dots: false });
    drawText(context, name, right + 46, top + 10 + 20 * at);
  });
  return [canvas, link.blamedIn.length > 0 && hint("Shaded runs, marked !, blamed this link.")];
}

function faultColumns(placeCell) {
  return [{ title: "place", key: (fault) => fault.place, cell: placeCell },
    { title: "finding", key: (fault) => fault.code, cell: (fault) => fault.code }, { title: "scope", cell: (fault) => fault.scope }];
}

/** Every one of them, on one page. */
function openFaultsSection(placeCell) {
  const faults = data.open_faults.map(faultOf);
  return section("open", "Open faults", null, faults.length === 0 ? hint("No fault is open.") : sortedTable([
    ...faultColumns(placeCell), ageColumn("open for", (fault) => fault.first), ageColumn("last seen", (fault) => fault.last),
    { title: "seen in", numeric: true, cell: (fault) => countOf(fault.sightings, "run") },
    { title: "since then", cell: (fault) => el("span.prose", fault.note || "Not tested.") }], faults, "open fault", faults.length).node);
}

function agesSection() {
  const parts = [["node", data.nodes], ["switch", data.switches], ["switch link", data.switch_links]]
    .flatMap(([kind, rows]) => rows.map(([name, age]) => ({ kind, name, age })))
    .sort((a, b) => (b.age[1] ?? Number.MAX_VALUE) - (a.age[1] ?? Number.MAX_VALUE));
  const table = sortedTable([{ title: "part", key: (part) => part.name, cell: (part) => part.name },
    { title: "kind", key: (part) => part.kind, cell: (part) => part.kind }, ageColumn("last tested", (part) => part.age)], parts, "part", 10);
  const search = (text) => table.filter((part) => `${part.name} ${part.kind}`.toLowerCase().includes(text));
  return section("ages", "Longest untested", searchBox("name or kind", search), table.node);
}

function listSection(id, title, columns, rows, noun) {
  return rows.length > 0 && section(id, title, null, sortedTable(columns, rows, noun, 10).node);
}

function trendsSection(linkButton) {
  const number = (title, key, text = figure) => ({ title, numeric: true, key, cell: (link) => text(key(link)) });
  const table = sortedTable([
    { title: "link", key: (link) => link.id, cell: linkButton },
    { title: "trend", key: trendWords, cell: trendLabel }, { title: "rate by run", cell: sparkline },
    number("runs", (link) => link.runCount, whole), ageColumn("last tested", (link) => link.age),
    number("best Gb/s", (link) => link.best),
    number("now Gb/s", (link) => link.recent), number("change", (link) => link.change, signedPercent),
    number("blamed in", (link) => link.blamedIn.length, whole),
  ], trends, "link", 15);
  const search = (text) => table.filter((link) => `${link.id} ${link.guid} ${trendWords(link)}`.toLowerCase().includes(text));
  return section("links", "Links", searchBox("link, GUID or trend", search), table.node);
}

function showHistoryPage() {
  const detail = el("div"), prose = (text) => el("span.prose", text);
  let shown = null, measure = MEASURES.rate;
  const measures = chooser("Show", Object.entries(MEASURES).map(([key, { title }]) => [key, title]), "rate",
    (key) => { measure = MEASURES[key]; showLink(shown); });
  function showLink(link) {
    shown = link;
    const facts = [["GUID", link.guid], ["runs", link.runCount], ["last tested", link.age[0]],
      ["change", link.change !== null && signedPercent(link.change)],
      ["formerly", link.formerIds]].filter(([, value]) => value);
    fill(detail, el("h3.title", el("span.place", link.id), trendLabel(link)),
      el("dl", facts.map(([name, value]) => el("div", el("dt", name), el("dd", value)))),
      trendChart(link, measure, Math.max(480, detail.clientWidth)));
  }
  const linkButton = (link) => button(link.id, () => { showLink(link); addressLink(link.id); reveal("link"); }, "link");

  const placeCell = (fault) => (trendsById.has(fault.link) ? linkButton(trendsById.get(fault.link)) : el("b", fault.place));

  data.extent = `${data.extent.replace(/^\(|\)$/g, "")}  ·  over ${countOf(runs.length, "run")}`;
  showPage([
    openFaultsSection(placeCell),
    findingsSection((id) => trendsById.has(id) && linkButton(trendsById.get(id))),
    trends.length > 0 && section("link", "Trend", measures, detail),
    agesSection(),
    listSection("cleared", "Cleared faults", [...faultColumns(placeCell), ageColumn("first seen", (fault) => fault.first),
      ageColumn("cleared", (fault) => fault.last), { title: "by run", cell: (fault) => fault.note }], data.cleared_faults.map(faultOf), "fault"),
    listSection("news", "Since the run before", [
      { title: "news", key: (row) => row[0], cell: (row) => el("b", row[0]) }, { title: "severity", cell: (row) => badge(row[1]) },
      { title: "finding", cell: (row) => row[2] }, { title: "place", key: (row) => row[3], cell: (row) => row[3] },
      { title: "summary", cell: (row) => prose(row[4]) }], data.since_last_run, "finding"),
    listSection("versions", "Software changes", [
      { title: "first seen", key: (row) => row.run, cell: (row) => timeText(runs[row.run].started) },
      { title: "change", cell: (row) => prose(row.steps) },
      { title: "hosts", cell: (row) => prose(row.hosts.length > 4 ? countOf(row.hosts.length, "host") : row.hosts.join(", ")) },
      { title: "rate", numeric: true, key: (row) => row.share,
        cell: (row) => (row.moved ? el("b", signedPercent(row.share)) : row.share === null ? "–" : "same") },
      { title: "newly blamed", numeric: true, cell: (row) => row.newlyBlamed }], [...changes].reverse(), "change"),
    trendsSection(linkButton),
    listSection("runs", "Runs", [
      { title: "started", key: (run) => run.started, cell: (run) => timeText(run.started) },
      { title: "verdict", key: (run) => run.verdict, cell: (run) => badge(run.verdict) }, { title: "folder", cell: (run) => run.name },
      { title: "profile", key: (run) => run.kind, cell: (run) => run.kind },
      { title: "links", numeric: true, cell: (run) => whole(run.linkCount) }, { title: "findings", numeric: true, cell: (run) => run.findingCount },
      { title: "median Gb/s", numeric: true, key: (run) => run.median, cell: (run) => figure(run.median) }], [...runs].reverse(), "run"),
  ], false);
  const followAddress = () => trends.length > 0 && showLink(trendsById.get(addressedLink()) ?? trends[0]);
  followAddress();
  addEventListener("hashchange", followAddress);
}

showHistoryPage();
