// One rail's senders down and receivers across. Too many links share cells, and a click then zooms in.

const MOST_MATRIX_CELLS = 128, ZOOMED_LINKS = 48;

function drawRing(context, [x, y, size], grade) {
  drawCell(context, [x, y, size, size], 0);
  Object.assign(context, { strokeStyle: GRADE_COLOURS[grade], lineWidth: size < 10 ? 0.6 : 1.2 });
  context.beginPath();
  context.arc(x + (size - 1) / 2, y + (size - 1) / 2, size / 4, 0, 2 * Math.PI);
  context.stroke();
}

function pairMatrixSection(openLink) {
  const PAIR_MEASURES = { rate: "Rate", retries: "Retries", p50: "Median latency" };
  const holdsPairs = (link) => data.pairs[link.index].length > 0;
  const probedRails = [...new Set(links.filter(holdsPairs).map((link) => link.rail))].sort((a, b) => a - b);
  if (!probedRails.length) return null;
  let field = tellingMeasure(Object.keys(PAIR_MEASURES)), rail = probedRails[0], focus = null, zoom = null, grid;
  const view = cellCanvas("Matrix of senders by receivers", () => grid);
  const key = el("div"), controls = el("div.controls"), reach = el("p.hint");

  const railLinks = () => links.filter((link) => link.rail === rail).sort((a, b) => natural(a.id, b.id));
  const severity = (pair) => pair.failure ? GRADE_COLOURS.length : gradeOf(MEASURES[field].scale, pair[field],
    Math[field === "rate" ? "min" : "max"](...[pair.sender, pair.receiver].map((end) => typicalFor(MEASURES[field], end))));

  /** The open link, its partners, and their partners, which show that the partners are good with others. */
  function neighbourhood() {
    const near = new Set([focus, ...pairsFrom(focus).map((pair) => pair.receiver), ...pairsTo(focus).map((pair) => pair.sender)]);
    const wider = new Set([...near, ...[...near].slice(0, ZOOMED_LINKS).flatMap(pairsFrom).map((pair) => pair.receiver)]);
    const chosen = [...wider].slice(0, ZOOMED_LINKS).sort((a, b) => natural(a.id, b.id));
    return { senders: chosen, receivers: chosen, what: `${focus.id} and the links that it and its partners met` };
  }

  function worstPairs(senders, receivers, share) {
    const columnOf = new Map(receivers.map((link, at) => [link, Math.floor(at / share)]));
    const cells = new Map();
    senders.forEach((sender, at) => {
      for (const pair of pairsFrom(sender).filter(({ receiver }) => columnOf.has(receiver))) {
        const place = [columnOf.get(pair.receiver), Math.floor(at / share)], grade = severity(pair);
        // Flows collide on healthy fabrics, and must not look like faults or hide them.
        const excused = field === "rate" && grade > 0 && !pair.failure && sender.status === "ok" && pair.receiver.status === "ok";
        const weight = excused ? grade / 10 : grade;
        if (!(cells.get(`${place}`)?.weight >= weight)) cells.set(`${place}`, { place, pair, grade, excused, weight });
      }
    });
    return cells;
  }

  function zoomTo(pair) {
    const all = railLinks();
    const around = (link) => {
      const first = Math.max(0, Math.min(all.length - ZOOMED_LINKS, all.indexOf(link) - ZOOMED_LINKS / 2));
      return all.slice(first, first + ZOOMED_LINKS);
    };
    zoom = { senders: around(pair.sender), receivers: around(pair.receiver), what: `the links around ${pair.sender.id} → ${pair.receiver.id}` };
    draw();
  }

  function layOut(senders, receivers) {
    const share = Math.ceil(senders.length / MOST_MATRIX_CELLS), count = Math.ceil(senders.length / share);
    const longestName = senders.reduce((most, link) => Math.max(most, link.host.length), 0);
    const margin = Math.min(130, 34 + 6.5 * longestName), size = Math.max(5, Math.min(30, Math.floor(640 / count)));
    const cells = worstPairs(senders, receivers, share);
    const home = (list) => Math.floor(Math.max(0, list.indexOf(focus)) / share);
    return {
      share, margin, size, cells, columns: count, rows: count, start: [home(receivers), home(senders)],
      box: (column, row) => [margin + column * size, margin + row * size, size, size],
      cellAt: (x, y) => [Math.floor((x - margin) / size), Math.floor((y - margin) / size)],
      describe(column, row) {
        const pair = cells.get(`${[column, row]}`)?.pair;
        return !pair ? `${senders[row * share].id} → ${receivers[column * share].id}: not measured`
          : [el("b", `${pair.sender.id} → ${pair.receiver.id}`), pair.failure ? `failed: ${pair.failure}`
            : `${figure(pair.rate)} Gb/s, ${figure(pair.retries)} retries/s, ${figure(pair.p50)} µs`];
      },
      choose(column, row) {
        const pair = cells.get(`${[column, row]}`)?.pair ?? { sender: senders[row * share], receiver: receivers[column * share] };
        if (share > 1) zoomTo(pair);
        else openLink(pair.receiver.rank > pair.sender.rank ? pair.receiver : pair.sender);
      },
    };
  }

  /** Names, and a tint along the line of each link that has a fault, which a sparse matrix would not show by its cells. */
  function drawAxis(context, axisLinks, upright) {
    const { margin, size, share } = grid, every = Math.ceil(12 / size), length = grid.rows * size;
    const onlyOtherWay = (link) => findingsAbout(link).every(({ direction }) => direction === (upright ? "tx" : "rx"));
    const blamed = new Map(axisLinks.flatMap((link, at) => (link.status !== "ok" && !onlyOtherWay(link) ? [[Math.floor(at / share), link]] : [])));
    for (let line = 0, free = 0; line < grid.rows; ++line) {
      const along = margin + line * size, link = blamed.get(line) ?? axisLinks[line * share];
      context.fillStyle = "#f0a03c26";
      if (blamed.has(line)) context.fillRect(...(upright ? [along, margin, size - 1, length] : [margin, along, length, size - 1]));
      const crowdsBlamed = !blamed.has(line) && Array.from({ length: every }).some((_, ahead) => blamed.has(line + ahead));
      if (line < free || crowdsBlamed) continue;
      free = line + every;
      drawText(context, link.host, ...(upright ? [along + size / 2, margin - 5] : [margin - 5, along + size / 2]), {
        upright, align: upright ? "left" : "right", room: margin - 22, size: 10, bold: blamed.has(line), colour: blamed.has(line) ? ALARM : MUTED,
      });
    }
    drawText(context, upright ? "receiver" : "sender", ...(upright ? [margin + length / 2, 7] : [7, margin + length / 2]),
      { upright: !upright, align: "center", bold: true, colour: INK });
  }

  function draw() {
    const all = zoom ? null : railLinks(), { senders, receivers } = zoom ?? { senders: all, receivers: all };
    grid = layOut(senders, receivers);
    const length = grid.rows * grid.size, context = sizedContext(view.canvas, grid.margin + length, grid.margin + length);
    context.fillStyle = UNMEASURED_COLOUR;
    context.fillRect(grid.margin, grid.margin, length, length);
    drawAxis(context, senders, false);
    drawAxis(context, receivers, true);
    for (const { place, pair, grade, excused } of grid.cells.values()) {
      if (excused) drawRing(context, grid.box(...place), grade);
      else drawCell(context, grid.box(...place), Math.min(grade, GRADE_COLOURS.length - 1), pair.failure && "×");
    }
    fill(key, legend(MEASURES[field].scale, [el("span", el("i.plain", "×"), "failed"),
      field === "rate" && el("span", el("i.plain.ring"), "slow, though both links are ok")]));
    const showWhole = () => { zoom = null; draw(); view.canvas.focus(); };
    fill(reach, zoom ? [`Showing ${zoom.what}. `, button("Show the whole rail", showWhole, "link")]
      : grid.share > 1 ? `Each cell is the worst pair of ${grid.share} by ${grid.share} links; open one to zoom in.`
        : `All ${countOf(senders.length, "link")} of the rail.`);
    view.reset();
  }

  function showControls() {
    fill(controls,
      probedRails.length > 1 && chooser("Rail", probedRails.map((number) => [number, number]), rail,
        (number) => { rail = +number; zoom = null; draw(); }),
      chooser("Colour by", Object.entries(PAIR_MEASURES), field, (name) => { field = name; draw(); }));
  }

  function follow(link) {
    focus = link;
    const probed = probedRails.includes(link.rail);
    rail = probed ? link.rail : rail;
    zoom = probed && isBlamed(link) && links.filter((other) => other.rail === rail).length > 64 ? neighbourhood() : null;
    showControls();
    draw();
  }

  const notes = el("div.aside", reach,
    hint("A bad sender is a row, and a bad receiver a column. A ring is a flow between healthy links that was slow under load, as when flows collide on an uplink."),
    hint("Each cell is the pair's best flow from host memory, with its retries pooled. A pre-job run measures only a few partners of each link."),
    data.flows_left_out > 0 && hint(`To bound the page, ${countOf(data.flows_left_out, "flow")} are left out; those of blamed links were kept first. record.jsonl has them all.`));
  return { follow, node: section("pairs", "Pairs", controls, key, el("div.beside", el("div", view.nodes), notes)) };
}
