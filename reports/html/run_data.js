// Names the columns of the compact rows that the C++ side writes, and grades figures.

const links = data.links.map(([id, host, rail, switchPort, rank, speed, tx, rx, p50, p99, retries, gpuTx, gpuRx,
  loopback, errorBound], index) => ({
  index, id, host: typeof host === "number" ? id.slice(0, host) : host, rail, switchPort, rank,
  status: data.statuses[rank], speed, tx, rx, p50, p99, retries, gpuTx, gpuRx, loopback, errorBound,
}));
const linksById = new Map(links.map((link) => [link.id, link]));
const worstFirst = [...links].sort((a, b) => b.rank - a.rank);
const isBlamed = (link) => link.rank >= data.statuses.indexOf("suspect");
const rails = [...new Set(links.map((link) => link.rail))].sort((a, b) => a - b);
const railName = (rail) => (rail === null || data.source === "imported" ? "all" : `rail ${rail}`);
const switchOf = (link) => link.switchPort.replace(/:[^:]*$/, "");
const detailRows = new Map((data.details ?? []).map((row) => [row[0], row]));

function detailOf(link) {
  if (!detailRows.has(link.index)) return null;
  const [, guid, model, firmware, driver, kernel, pci, hops, gpus, counters] = detailRows.get(link.index);
  const word = (number) => data.words[number];
  const path = (rows) => rows.map(([lower, upper, state]) => ({ lower: word(lower), upper: word(upper), state: word(state) }));
  return {
    guid, model: word(model), firmware: word(firmware), driver: word(driver), kernel: word(kernel), pci: word(pci),
    hops: path(hops),
    gpus: gpus.map(([at, kind, tx, rx, route]) => ({ pci: word(at), model: word(kind), tx, rx, hops: path(route) })),
    counters: Array.isArray(counters) && counters.map(([name, change, error]) => ({ name: word(name), change, error })),
    whyNoCounters: counters,
  };
}

const PAIR_WIDTH = 4;

function pairAt(sender, at) {
  const [receiver, outcome, retries, p50] = data.pairs[sender.index].slice(at, at + PAIR_WIDTH);
  const failed = typeof outcome === "string";
  return { sender, receiver: links[receiver], rate: failed ? null : outcome, failure: failed && outcome, retries, p50 };
}

function pairsFrom(sender) {
  const count = (data.pairs?.[sender.index].length ?? 0) / PAIR_WIDTH;
  return Array.from({ length: count }, (_, at) => pairAt(sender, at * PAIR_WIDTH));
}

function pairsTo(receiver) {
  const found = [];
  data.pairs?.forEach((row, sender) => {
    for (let at = 0; at < row.length; at += PAIR_WIDTH) {
      if (row[at] === receiver.index) found.push(pairAt(links[sender], at));
    }
  });
  return found;
}

const least = (a, b) => (a === null || b === null ? a ?? b : Math.min(a, b));

// Blue, then ever darker warm steps: they keep their order in grey and for every kind of colour blindness.
const GRADE_COLOURS = ["#cde3f2", "#f9dc7c", "#f0a03c", "#cf5420", "#6e1437"];
const UNMEASURED_COLOUR = "#eef0f3";
const slowPercent = 100 * (data.slow_share ?? 0.03);
const SCALES = {
  rate: {
    unit: "Gb/s", caption: "below its peers by", quantile: 0.75, suffix: "%",
    steps: [slowPercent / 2, slowPercent, 10, 30].sort((a, b) => a - b),
    badness: (value, typical) => 100 * (1 - value / typical),
  },
  latency: {
    unit: "µs", caption: "times that of its peers", quantile: 0.5, suffix: "×", steps: [1.75, 2, 4, 10],
    badness: (value, typical) => value / typical,
  },
  retries: { unit: "retries/s", caption: "retries a second", suffix: "", steps: [1, 10, 100, 1000], badness: (value) => value },
};
const MEASURES = {
  rate: { title: "Rate, worse direction", scale: SCALES.rate, of: (link) => least(link.tx, link.rx) },
  tx: { title: "Sending rate", scale: SCALES.rate, of: (link) => link.tx },
  rx: { title: "Receiving rate", scale: SCALES.rate, of: (link) => link.rx },
  gpu: { title: "GPU memory rate", scale: SCALES.rate, of: (link) => least(link.gpuTx, link.gpuRx) },
  loopback: { title: "Loopback rate", scale: SCALES.rate, of: (link) => link.loopback },
  retries: { title: "Retries", scale: SCALES.retries, of: (link) => link.retries },
  p50: { title: "Median latency", scale: SCALES.latency, of: (link) => link.p50 },
};

/** What healthy links of this link's speed achieve; failing those, healthy links; failing those, any. */
function typicalFor(measure, link) {
  measure.typical ??= new Map();
  if (!measure.typical.has(link.speed)) {
    const measured = links.filter((other) => measure.of(other) !== null);
    const good = measured.filter((other) => other.status === "ok");
    const peers = [good.filter((other) => other.speed === link.speed), good, measured].find((list) => list.length) ?? [];
    const values = Float64Array.from(peers, measure.of).sort();
    measure.typical.set(link.speed, values[Math.floor(values.length * (measure.scale.quantile ?? 0))]);
  }
  return measure.typical.get(link.speed);
}

/** An index into GRADE_COLOURS, or -1 where unmeasured. */
function gradeOf(scale, value, typical) {
  return value === null ? -1 : scale.steps.filter((step) => scale.badness(value, typical) >= step).length;
}

/** The measure that shows the worst finding best. */
function tellingMeasure(offered) {
  const worst = data.findings.find((finding) => finding.severity !== "note");
  const wanted = worst?.scope === "gpu-path" ? "gpu" : { retries: "retries", latency: "p50" }[worst?.sign];
  return offered.includes(wanted) ? wanted : offered[0];
}

function legend(scale, extras) {
  const swatch = (colour, text) => {
    const box = el("i");
    box.style.background = colour;
    return el("span", box, text);
  };
  const step = (value) => `${+value.toPrecision(3)}${scale.suffix}`;
  return el("p.legend", el("b", scale.caption),
    GRADE_COLOURS.map((colour, grade) => swatch(colour, grade ? `≥ ${step(scale.steps[grade - 1])}` : `< ${step(scale.steps[0])}`)),
    swatch(UNMEASURED_COLOUR, "not measured"), extras);
}

/**
 * A canvas of cells that the pointer and the arrow keys both walk. `grid()` gives the present layout:
 * {columns, rows, start, box(column, row), cellAt(x, y), describe(column, row), choose(column, row)}.
 */
function cellCanvas(label, grid) {
  const canvas = el("canvas", { tabindex: 0, role: "application", "aria-label": `${label}. Arrow keys move, Enter opens.` });
  const cursor = el("div.cursor"), readout = el("p.readout", { role: "status" });
  const frame = el("div.frame", canvas, cursor);
  let at = null;

  function moveTo(cell) {
    at = cell;
    cursor.hidden = !cell;
    fill(readout, cell ? grid().describe(...cell) : el("span.hint", "Point at a cell or use the arrow keys; click or press Enter to open it."));
    if (!cell) return;
    const zoom = canvas.clientWidth / parseFloat(canvas.style.width);
    const [left, top, width, height] = grid().box(...cell).map((length) => `${length * zoom}px`);
    Object.assign(cursor.style, { left, top, width, height });
  }

  function pointedAt(event) {
    const zoom = parseFloat(canvas.style.width) / canvas.clientWidth;
    const [column, row] = grid().cellAt(event.offsetX * zoom, event.offsetY * zoom);
    return column >= 0 && column < grid().columns && row >= 0 && row < grid().rows ? [column, row] : null;
  }

  canvas.addEventListener("pointermove", (event) => moveTo(pointedAt(event)));
  canvas.addEventListener("click", (event) => pointedAt(event) && grid().choose(...pointedAt(event)));
  canvas.addEventListener("focus", () => moveTo(at ?? grid().start));
  canvas.addEventListener("keydown", (event) => {
    const step = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
    if (!step && event.key !== "Enter") return;
    event.preventDefault();
    const from = at ?? grid().start, stride = event.shiftKey ? 16 : 1;
    if (!step) return grid().choose(...from);
    moveTo([grid().columns, grid().rows].map((count, axis) => Math.max(0, Math.min(count - 1, from[axis] + step[axis] * stride))));
    cursor.scrollIntoView({ block: "nearest" });
  });
  return { canvas, nodes: [frame, readout], reset: () => moveTo(null) };
}

function drawCell(context, [x, y, width, height], grade, sign) {
  const gap = width >= 6 ? 1 : 0;
  context.fillStyle = GRADE_COLOURS[grade] ?? UNMEASURED_COLOUR;
  context.fillRect(x, y, width - gap, height - gap);
  if (sign && height >= 7) {
    context.font = `700 ${Math.min(15, height)}px sans-serif`;
    context.textAlign = "center";
    context.fillStyle = grade >= 3 ? "#fff" : INK;
    context.fillText(sign, x + (width - gap) / 2, y + height / 2);
  }
}
