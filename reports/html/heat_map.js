// Nodes across and rails down, wrapped into bands where the nodes do not fit in one.

function heatMapSection(openLink) {
  const hosts = [...new Set(links.map((link) => link.host))].sort(natural);
  const columnOf = new Map(hosts.map((host, column) => [host, column]));
  const rowOf = new Map(rails.map((rail, row) => [rail, row]));
  const placeOf = (link) => [columnOf.get(link.host), rowOf.get(link.rail)];
  const cells = new Map([...worstFirst].reverse().map((link) => [`${placeOf(link)}`, link]));  // the worst of a place wins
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
        const link = cells.get(`${[column, row]}`);
        return !link ? `${hosts[column]} has no link on ${railName(rails[row])}`
          : [badge(link.status), el("b", link.id), link.switchPort, ` ${figure(measure.of(link))} ${measure.scale.unit}`];
      },
      choose: (column, row) => cells.has(`${[column, row]}`) && openLink(cells.get(`${[column, row]}`)),
    };
  }

  function drawLabels(context) {
    const blamedHosts = new Set(links.filter(isBlamed).map((link) => link.host));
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

  function draw() {
    const width = Math.max(320, key.clientWidth);
    grid = layOut(width);
    const context = sizedContext(view.canvas, width, grid.height);
    drawLabels(context);
    for (const link of cells.values()) {
      const grade = gradeOf(measure.scale, measure.of(link), typicalFor(measure, link));
      drawCell(context, grid.box(...placeOf(link)), grade, link.status !== "ok" && SIGNS[link.status]);
    }
    context.strokeStyle = INK;
    context.lineWidth = 1.5;
    for (const link of worstFirst.filter(isBlamed)) {  // a frame keeps one cell in 100,000 visible
      const [x, y, across, down] = grid.box(...placeOf(link)), margin = grid.size < 10 ? 4 : 0.5;
      context.strokeRect(x - margin, y - margin, across + 2 * margin - 1, down + 2 * margin - 1);
    }
    const present = data.statuses.filter((status) => status !== "ok" && links.some((link) => link.status === status));
    fill(key, legend(measure.scale, present.map((status) => el("span", el("i.plain", SIGNS[status]), status))));
    view.reset();
  }

  const choice = offered.length > 1 && chooser("Colour by", offered.map((name) => [name, MEASURES[name].title]),
    tellingMeasure(offered), (name) => { measure = MEASURES[name]; draw(); });
  return { draw, node: section("heat-map", "Nodes by rails", choice, key, view.nodes) };
}
