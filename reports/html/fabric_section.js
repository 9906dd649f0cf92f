// The cables between switches: a drawing around one switch, a cell for every cable, and the list.

const CABLE_COLOURS = { ok: "#9cc6e4", affected: "#b9a5dd", suspect: "#f0a03c", degraded: "#b3261e", down: "#6e1437" };
const MOST_CABLES_IN_A_COLUMN = 64, MOST_CABLES_NAMED = 4;

/** A column for each switch and a row for each of its uplinks, in bands. Each tier starts a new band. */
function cableGridLayout(width) {
  const columns = switches.flatMap((unit) => Array.from({ length: Math.ceil(unit.uplinks.length / MOST_CABLES_IN_A_COLUMN) },
    (_, at) => ({ unit, cables: unit.uplinks.slice(at * MOST_CABLES_IN_A_COLUMN, (at + 1) * MOST_CABLES_IN_A_COLUMN) })));
  const rows = columns.reduce((most, column) => Math.max(most, column.cables.length), 0), left = 56, room = width - left;
  const size = Math.floor(columns.length * 14 <= room ? Math.min(34, room / columns.length)
    : Math.max(3, Math.min(13, Math.sqrt((room * 560) / (columns.length * (rows + 2))))));
  const perBand = Math.floor(room / size), named = size >= 14, tall = Math.min(size, rows > 24 ? 7 : 10);
  const longestName = columns.reduce((most, column) => Math.max(most, switchName(column.unit).length), 0);
  const top = named ? Math.min(96, 12 + 6.5 * longestName) : 17, bands = [];
  let height = 0;
  for (const tier of groupBy(columns.keys(), (index) => columns[index].unit.tier).values()) {
    for (let start = 0; start < tier.length; start += perBand) {
      const own = tier.slice(start, start + perBand), deep = Math.max(...own.map((index) => columns[index].cables.length));
      own.forEach((index, at) => Object.assign(columns[index], { at, y: height + top, inBand: own.length }));
      bands.push({ own, y: height + top, deep });
      height += top + deep * tall + 8;
    }
  }
  return {
    entries: columns, bands, left, size, top, tall, named, height, columns: columns.length, rows,
    box: (column, row) => [left + columns[column].at * size, columns[column].y + row * tall, size, tall],
    cellAt(x, y) {
      const band = bands.find((one) => y >= one.y && y < one.y + one.deep * tall);
      return [band?.own[Math.floor((x - left) / size)] ?? -1, band ? Math.floor((y - band.y) / tall) : -1];
    },
  };
}

/** An untested cable is hollow, so that it differs from a good one without colour. */
function drawCableCell(context, [x, y, width, height], status) {
  const gap = width >= 5 ? 1 : 0;
  if (status !== "untested") {
    context.fillStyle = CABLE_COLOURS[status];
    context.fillRect(x, y, width - gap, height - gap);
  } else if (width >= 5) {
    context.strokeStyle = "#9aa5b1";
    context.lineWidth = 0.75;
    context.strokeRect(x + 0.5, y + 0.5, width - 2, height - 2);
  }
}

function drawCableGrid(context, grid) {
  const every = grid.named ? 1 : Math.ceil(130 / grid.size), framed = [];
  grid.entries.forEach(({ unit, cables: own, at, y, inBand }, column) => {
    const x = grid.left + at * grid.size, blamed = own.some(markOf);
    if (grid.named) {
      drawText(context, switchName(unit), x + grid.size / 2, y - 5, { upright: true, room: grid.top - 6, bold: blamed, colour: blamed ? ALARM : MUTED });
    } else if (at % every === 0 && (at === 0 || at + every <= inBand)) {
      drawText(context, switchName(unit), x, y - 7, { room: 120, size: 10 });
    }
    if (at === 0) drawText(context, tierName(unit.tier), 0, y + 6);
    own.forEach((cable, row) => {
      drawCableCell(context, grid.box(column, row), cable.status);
      if (markOf(cable)) framed.push([cable, grid.box(column, row)]);
    });
  });
  for (const [cable, [x, y, across, down]] of framed) {
    const margin = grid.size < 10 ? 5 : 2;
    context.strokeStyle = TONES[markOf(cable)];
    context.lineWidth = 2;
    context.strokeRect(x - margin, y - margin, across + 2 * margin - 1, down + 2 * margin - 1);
    if (grid.named || framed.length > MOST_CABLES_NAMED) continue;
    const room = 7 * cable.id.length + 8, beside = x + across + margin + 2;
    const left = beside + room > context.canvas.clientWidth ? x - margin - 3 - room : beside;
    context.fillStyle = "#fff";
    context.fillRect(left, y + down / 2 - 8, room, 16);
    drawText(context, cable.id, left + 4, y + down / 2, { colour: TONES[markOf(cable)], bold: true });
  }
}

function cableLegend() {
  return el("p.legend", [...groupBy(cablesWorstFirst, (cable) => cable.status)].map(([status, own]) => {
    const box = el(`i.${status === "untested" ? "hollow" : ""}`);
    box.style.background = CABLE_COLOURS[status] ?? "";
    return el("span", box, `${whole(own.length)} ${status}`, status === "untested" && " (dashed in the drawing)");
  }));
}

function cableList(cableButton) {
  const table = sortedTable([
    { title: "switch link", key: (cable) => cable.id, cell: cableButton },
    { title: "status", key: (cable) => -cable.rank, cell: (cable) => badge(cable.status) },
    { title: "lower end", key: (cable) => cable.lower.order, cell: (cable) => cableEnd(cable.lower, cable.lowerPort) },
    { title: "upper end", key: (cable) => cable.upper.order, cell: (cable) => cableEnd(cable.upper, cable.upperPort) },
    { title: "speed", numeric: true, key: (cable) => cable.speed, cell: (cable) => (cable.speed ? `${cable.speed}G` : "–") },
    cables.some((cable) => cable.labels) && { title: "in the plan", cell: (cable) => cable.labels },
  ].filter(Boolean), cablesWorstFirst, "switch link", 10);
  const search = searchBox("cable, switch or label", (text) =>
    table.filter((cable) => `${cable.id} ${cableEnds(cable)} ${cable.labels ?? ""}`.toLowerCase().includes(text)));
  return el("details.cables", el("summary", "As a list"), el("div.controls", search), table.node);
}

function fabricSection() {
  const drawing = el("div"), blamedSwitch = switches.find((unit) => markOf(unit));
  let chosen = markOf(cablesWorstFirst[0]) ? cablesWorstFirst[0] : null, grid;
  let focus = chosen?.lower ?? (blamedSwitch?.uplinks.length ? blamedSwitch
    : (cables.find((cable) => cable.upper === blamedSwitch) ?? cables[0]).lower);
  const view = cellCanvas("Every cable between switches", () => grid);
  const width = () => Math.max(720, drawing.clientWidth);

  function show(unit, cable = null) {
    [focus, chosen] = [unit, cable];
    fill(drawing, fabricDrawing(focus, chosen, width(), show));
  }

  function openCable(cable) {
    show(cable.lower, cable);
    reveal("fabric");
  }

  function draw() {
    show(focus, chosen);
    grid = cableGridLayout(width());
    const cableAt = (column, row) => grid.entries[column].cables[row];
    const column = Math.max(0, grid.entries.findIndex((entry) => entry.cables.includes(chosen)));
    Object.assign(grid, {
      start: [column, Math.max(0, grid.entries[column].cables.indexOf(chosen))],
      describe(...cell) {
        const cable = cableAt(...cell);
        return cable ? [badge(cable.status), el("b", cable.id), cableEnds(cable), cable.labels && el("span.hint", cable.labels)]
          : `${switchName(grid.entries[cell[0]].unit)} has no more uplinks`;
      },
      choose: (...cell) => cableAt(...cell) && openCable(cableAt(...cell)),
    });
    drawCableGrid(sizedContext(view.canvas, width(), grid.height), grid);
    view.reset();
  }

  const cableButton = (cable) => button(cable.id, () => openCable(cable), "link");
  return {
    draw, cableButton,
    node: section("fabric", "Cables between switches", cableLegend(), drawing,
      el("h3.grid-title", "Every cable, under the switch that it leads up from"), view.nodes, cableList(cableButton)),
  };
}
