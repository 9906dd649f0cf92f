// The page of a folder of runs: a chart of one link, and lists of what changed.

const runs = data.runs.map(([name, started, verdict, linkCount, findingCount, median]) =>
  ({ name, started, verdict, linkCount, findingCount, median }));
const trends = data.trends.map(([id, guid, trend, runCount, best, recent, blamedIn, offender, replaced, formerIds, tx, rx]) =>
  ({ id, guid, trend, runCount, best, recent, blamedIn, offender, replaced, formerIds, tx, rx, change: best && recent / best - 1 }));
const trendsById = new Map([...trends].reverse().map((link) => [link.id, link]));
const changes = data.version_changes.map(([run, steps, hosts, newlyBlamed, share, moved]) =>
  ({ run, steps, hosts, newlyBlamed, share, moved }));

const signedPercent = (share) => (share === null ? "–" : `${share < 0 ? "−" : "+"}${Math.abs(100 * share).toFixed(1)}%`);
const trendWords = (link) => [link.trend, link.offender && "repeat offender", link.replaced && "replaced"].filter(Boolean).join(", ");
const isAlarming = (link) => !link.replaced && (link.trend === "decaying" || link.offender);
const trendLabel = (link) => (isAlarming(link) ? el("span.badge.suspect", el("b", "?"), trendWords(link)) : trendWords(link));

/** At least 6% of the rate tall, so that noise looks like noise. */
function chartRange(...series) {
  const values = series.flat().filter((value) => value !== null);
  const high = Math.max(...values) * 1.004;
  return [Math.min(high * 0.94, Math.min(...values) - high * 0.004), high];
}

function drawSeries(context, series, x, y, { colour, dash = [], width = 2, dots }) {
  Object.assign(context, { strokeStyle: colour, fillStyle: colour, lineWidth: width, lineJoin: "round" });
  context.setLineDash(dash);
  context.beginPath();
  series.forEach((value, run) => value !== null && context[(series[run - 1] ?? null) === null ? "moveTo" : "lineTo"](x(run), y(value)));
  context.stroke();
  if (dots) series.forEach((value, run) => value !== null && context.fillRect(x(run) - 2, y(value) - 2, 4, 4));
}

function sparkline(link) {
  if (!link.tx) return "–";
  const canvas = el("canvas", { "aria-hidden": "true" }), context = sizedContext(canvas, 150, 22);
  const [low, high] = chartRange(link.tx, link.rx);
  const x = (run) => (150 * (run + 0.5)) / runs.length, y = (value) => 21 - (20 * (value - low)) / (high - low);
  drawSeries(context, link.tx, x, y, { colour: ACCENT, width: 1.2 });
  drawSeries(context, link.rx, x, y, { colour: "#b86a00", width: 1.2, dash: [3, 2] });
  return canvas;
}

function trendChart(link, width) {
  if (!link.tx) return hint("Left out to bound the page, which keeps the runs of the worst links.");
  if (![...link.tx, ...link.rx].some((value) => value !== null)) return hint("No run measured its rate.");
  const height = 290, left = 52, right = width - 130, top = 24, bottom = height - 26;
  const canvas = el("canvas", { role: "img", "aria-label": `Rate of ${link.id} by run: ${trendWords(link)}, ${signedPercent(link.change)}` });
  const context = sizedContext(canvas, width, height), medians = runs.map((run) => run.median);
  const [low, high] = chartRange(link.tx, link.rx, medians);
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
    drawText(context, `${+value.toPrecision(6)}`, left - 8, y(value), { align: "right" });
  }
  drawText(context, "Gb/s", left - 8, 8, { align: "right", bold: true });
  for (let run = 0; run < runs.length; run += Math.ceil(90 / stride)) {
    drawText(context, runs[run].started.slice(0, 10), x(run), bottom + 14, { align: "center" });
  }
  for (const { run, steps } of changes.filter((change) => change.hosts.some((host) => link.id.startsWith(`${host}:`)))) {
    context.fillStyle = "#6b4fa1";
    context.fillRect(x(run) - stride / 2, top - 6, 1.5, bottom - top + 6);
    drawText(context, steps.split(" ")[0], x(run) - stride / 2, top - 14, { align: "center", colour: "#6b4fa1" });
  }
  [["median link", medians, { colour: "#7d8995", dash: [2, 3], width: 1.5 }],
    ["receiving", link.rx, { colour: "#b86a00", dash: [7, 4], dots: true }],
    ["sending", link.tx, { colour: ACCENT, dots: true }]].forEach(([name, series, style], at) => {
    drawSeries(context, series, x, y, style);
    drawSeries(context, [0, 0], (end) => right + 14 + 26 * end, () => top + 50 - 20 * at, { ...style, dots: false });
    drawText(context, name, right + 46, top + 50 - 20 * at);
  });
  return [canvas, link.blamedIn.length > 0 && hint("Shaded runs, marked !, blamed this link.")];
}

function listSection(id, title, columns, rows, noun) {
  return rows.length > 0 && section(id, title, null, sortedTable(columns, rows, noun, 10).node);
}

function trendsSection(linkButton) {
  const number = (title, key, text = figure) => ({ title, numeric: true, key, cell: (link) => text(key(link)) });
  const table = sortedTable([
    { title: "link", key: (link) => link.id, cell: linkButton },
    { title: "trend", key: trendWords, cell: trendLabel }, { title: "rate by run", cell: sparkline },
    number("runs", (link) => link.runCount, whole), number("best Gb/s", (link) => link.best),
    number("now Gb/s", (link) => link.recent), number("change", (link) => link.change, signedPercent),
    number("blamed in", (link) => link.blamedIn.length, whole),
  ], trends, "link", 15);
  const search = (text) => table.filter((link) => `${link.id} ${link.guid} ${trendWords(link)}`.toLowerCase().includes(text));
  return section("links", "Links", searchBox("link, GUID or trend", search), table.node);
}

function showHistoryPage() {
  const detail = el("div"), prose = (text) => el("span.prose", text);
  function showLink(link) {
    const facts = [["GUID", link.guid], ["runs", link.runCount], ["change", link.change !== null && signedPercent(link.change)],
      ["formerly", link.formerIds]].filter(([, value]) => value);
    fill(detail, el("h3.title", el("span.place", link.id), trendLabel(link)),
      el("dl", facts.map(([name, value]) => el("div", el("dt", name), el("dd", value)))), trendChart(link, Math.max(480, detail.clientWidth)));
  }
  const linkButton = (link) => button(link.id, () => { showLink(link); addressLink(link.id); reveal("link"); }, "link");

  data.extent = `${data.extent.replace(/^\(|\)$/g, "")}  ·  the last of ${countOf(runs.length, "run")}`;
  showPage([
    findingsSection((id) => trendsById.has(id) && linkButton(trendsById.get(id))),
    trends.length > 0 && section("link", "Trend", null, detail),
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
      { title: "links", numeric: true, cell: (run) => whole(run.linkCount) }, { title: "findings", numeric: true, cell: (run) => run.findingCount },
      { title: "median Gb/s", numeric: true, key: (run) => run.median, cell: (run) => figure(run.median) }], [...runs].reverse(), "run"),
  ], false);
  const followAddress = () => trends.length > 0 && showLink(trendsById.get(addressedLink()) ?? trends[0]);
  followAddress();
  addEventListener("hashchange", followAddress);
}

showHistoryPage();
