// Nodes across and rails down, wrapped into bands where the nodes do not fit in one.

const MOST_NUMBERED_MARKS = 99;

function heatMapSection(openLink) {
  const placeOf = (link) => cellPlace(cellOfLink(link));
  const placed = placedFindings(), marksInCell = new Map();
  for (const mark of placed) {
    for (const cell of mark.cells) {
      if (!marksInCell.has(cell)) marksInCell.set(cell, []);
      marksInCell.get(cell).push(mark);
    }
  }
  const problemMarks = placed.filter((mark) => mark.finding.severity !== "note");
  const offered = Object.keys(MEASURES).filter((key) => links.some((link) => MEASURES[key].of(link) !== null));
  let measure = MEASURES[tellingMeasure(offered) ?? "rate"], grid;
  const view = cellCanvas("Heat map of nodes by rails", () => grid), key = el("div");

  function layOut(width) {
    const left = 48, room = width - left;
    const size = Math.floor(hosts.length * 14 <= room ? Math.min(34, room / hosts.length)
      : Math.max(4, Math.min(14, Math.sqrt((room * 620) / (hosts.length * (rails.length + 2))))));
    const perBand = Math.floor(room / size), named = size >= 14;
    const longestName = hosts.reduce((most, host) => Math.max(most, host.length), 0);
    const top = named ? Math.min(96, 12 + 6.5 * longestName) : 17;
    const tall = Math.min(size, 22), bandHeight = top + rails.length * tall + 4;
    return {
      left, size, top, perBand, named, bandHeight, height: Math.ceil(hosts.length / perBand) * bandHeight,
      columns: hosts.length, rows: rails.length, start: placeOf(worstFirst[0]),
      box: (column, row) =>
        [left + (column % perBand) * size, Math.floor(column / perBand) * bandHeight + top + row * tall, size, tall],
      cellAt: (x, y) => [x < left || x >= left + perBand * size ? -1
        : Math.floor(y / bandHeight) * perBand + Math.floor((x - left) / size), Math.floor(((y % bandHeight) - top) / tall)],
      describe(column, row) {
        const link = linkInCell.get(cellNumber(column, row));
        const marks = (marksInCell.get(cellNumber(column, row)) ?? []).slice(0, 4)
          .map(({ number, finding }) => el(`span.mark.${finding.severity}`, el("b.number", number), finding.code));
        return [!link ? `${hosts[column]} has no link on ${railName(rails[row])}`
          : [badge(link.status), el("b", link.id), link.switchPort, ` ${figure(measure.of(link))} ${measure.scale.unit}`], marks];
      },
      choose: (...place) => linkInCell.has(cellNumber(...place)) && openLink(linkInCell.get(cellNumber(...place))),
    };
  }

  function drawLabels(context) {
    const blamedHosts = new Set([...links.filter(isBlamed).map((link) => link.host), ...problemMarks.flatMap((mark) => mark.finding.hosts)]);
    const every = grid.named ? 1 : Math.ceil(130 / grid.size);
    hosts.forEach((host, column) => {
      const [x, y] = grid.box(column, 0), inBand = column % grid.perBand, blamed = blamedHosts.has(host);
      if (grid.named) {
        drawText(context, host, x + grid.size / 2, y - 5, { upright: true, room: grid.top - 6, bold: blamed, colour: blamed ? ALARM : MUTED });
      } else if (inBand % every === 0 && inBand + every <= grid.perBand) {
        drawText(context, host, x, y - 7, { room: 120, size: 10 });
      }
      for (let row = 0; inBand === 0 && row < rails.length; row += Math.ceil(11 / grid.size)) {
        const [, top, , height] = grid.box(column, row);
        drawText(context, railName(rails[row]), grid.left - 7, top + height / 2, { align: "right", size: grid.named ? 11 : 10 });
      }
    });
  }

  /** A line round the edge of its cells, dashed where the cause lies beyond them. It keeps one cell in 100,000 visible. */
  function drawOutline(context, { finding, cells }) {
    const margin = grid.size < 10 && cells.size === 1 ? 4 : 0;
    context.beginPath();
    for (const cell of cells) {
      const [column, row] = cellPlace(cell), [x, y, across, down] = grid.box(column, row), inBand = column % grid.perBand;
      const [left, top, right, bottom] = [x - margin - 0.5, y - margin - 0.5, x + across + margin - 0.5, y + down + margin - 0.5];
      const edge = (isInside, ...ends) => isInside || (context.moveTo(ends[0], ends[1]), context.lineTo(ends[2], ends[3]));
      edge(row > 0 && cells.has(cell - 1), left, top, right, top);
      edge(row + 1 < rails.length && cells.has(cell + 1), left, bottom, right, bottom);
      edge(inBand > 0 && cells.has(cell - rails.length), left, top, left, bottom);
      edge(inBand + 1 < grid.perBand && cells.has(cell + rails.length), right, top, right, bottom);
    }
    context.setLineDash(finding.scope === "switch-link" || finding.candidate_ids.length ? [3, 4] : []);
    Object.assign(context, { strokeStyle: INK, lineWidth: 2, lineCap: "square" });
    context.stroke();
    context.setLineDash([]);
  }

  function drawNumber(context, { number, finding, cells }, taken) {
    const last = [...cells].reduce((most, cell) => Math.max(most, cell));
    const [left, top, across] = grid.box(...cellPlace(last)), reach = grid.size < 10 ? 8 : 1;
    const times = taken.get(last) ?? 0, edge = grid.left + grid.perBand * grid.size - 8;
    const [x, y] = [Math.min(edge, left + across + reach) - 16 * times, top - reach];
    taken.set(last, times + 1);
    context.beginPath();
    context.arc(x, y, number < 10 ? 7.5 : 9, 0, 2 * Math.PI);
    Object.assign(context, { fillStyle: TONES[finding.severity], strokeStyle: "#fff", lineWidth: 1 });
    context.fill();
    context.stroke();
    drawText(context, `${number}`, x, y + 0.5, { align: "center", colour: "#fff", size: 10, bold: true });
  }

  function drawNoteCorner(context, cell) {
    const [x, y, across, down] = grid.box(...cellPlace(cell)), side = Math.min(7, across / 2);
    context.fillStyle = TONES.note;
    context.beginPath();
    [[x, y + down - 1], [x + side, y + down - 1], [x, y + down - 1 - side]].forEach((point) => context.lineTo(...point));
    context.fill();
  }

  /** A link that is ok itself still gets the sign of a finding on its GPU or its host. */
  function signOf(cell) {
    const link = linkInCell.get(cell), finding = marksInCell.get(cell)?.[0].finding;
    if (link && link.status !== "ok") return SIGNS[link.status];
    if (!finding || finding.severity === "note" || finding.scope === "switch-link") return "";
    return !link && finding.code === "missing-device" ? "∅" : SIGNS[finding.severity];
  }

  function draw() {
    const width = Math.max(320, key.clientWidth);
    grid = layOut(width);
    const context = sizedContext(view.canvas, width, grid.height);
    drawLabels(context);
    for (const cell of new Set([...linkInCell.keys(), ...marksInCell.keys()])) {
      const link = linkInCell.get(cell), grade = link ? gradeOf(measure.scale, measure.of(link), typicalFor(measure, link)) : -1;
      drawCell(context, grid.box(...cellPlace(cell)), grade, signOf(cell));
    }
    const noted = [...marksInCell].filter(([, marks]) => marks.some((mark) => mark.finding.severity === "note"));
    noted.forEach(([cell]) => drawNoteCorner(context, cell));
    const onTheMap = problemMarks.filter((mark) => mark.cells.size), taken = new Map();
    onTheMap.forEach((mark) => drawOutline(context, mark));
    onTheMap.slice(0, MOST_NUMBERED_MARKS).forEach((mark) => drawNumber(context, mark, taken));
    const present = data.statuses.filter((status) => status !== "ok" && links.some((link) => link.status === status));
    fill(key, legend(measure.scale, [present.map((status) => el("span", el("i.plain", SIGNS[status]), status)),
      [...marksInCell.keys()].some((cell) => signOf(cell) === "∅") && el("span", el("i.plain", "∅"), "missing"),
      noted.length > 0 && el("span", el("i.plain", "◣"), "note")]));
    view.reset();
  }

  const choice = offered.length > 1 && chooser("Colour by", offered.map((name) => [name, MEASURES[name].title]),
    tellingMeasure(offered), (name) => { measure = MEASURES[name]; draw(); });
  const marks = el("p.marks", problemMarks.slice(0, MOST_NUMBERED_MARKS).map(({ number, finding, cells }) =>
    el(`span.mark.${finding.severity}`, el("b.number", number), button(`${finding.code} ${finding.place}`, () => revealFinding(number), "link"),
      !cells.size && el("span.hint", "(has no cell)"))));
  return { draw, node: section("heat-map", "Nodes by rails", choice, key, view.nodes, marks) };
}
