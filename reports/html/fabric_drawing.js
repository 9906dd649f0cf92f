// One switch and its peers below, the switches that they are cabled to above, and a line for each cable.

const MOST_LOWER_DRAWN = 24, MOST_UPPER_DRAWN = 40, MOST_CALLOUTS = 4;

/** At most `most`, the heaviest and then the nearest to `centre`, back in their own order. */
function switchesToDraw(all, most, weight, centre) {
  return [...all].map((unit) => [unit, weight(unit)])
    .sort(([a, ofA], [b, ofB]) => ofB - ofA || Math.abs(a.order - centre) - Math.abs(b.order - centre))
    .slice(0, most).map(([unit]) => unit).sort((a, b) => a.order - b.order);
}

/** A whole tier where it fits; else the switches that share an upper switch with the one in focus. */
function windowAround(focus, chosen) {
  const uppersOf = (units) => new Set(units.flatMap((unit) => unit.uplinks.map((cable) => cable.upper)));
  const tier = switches.filter((unit) => unit.tier === focus.tier && unit.uplinks.length), own = uppersOf([focus]);
  const fits = tier.length <= MOST_LOWER_DRAWN && uppersOf(tier).size <= MOST_UPPER_DRAWN;
  const peers = fits ? tier : tier.filter((unit) => unit.uplinks.some((cable) => own.has(cable.upper)));
  const worstOf = (unit) => unit.uplinks.reduce((worst, cable) => Math.max(worst, markWeight(cable)), markWeight(unit));
  const lower = switchesToDraw(peers, MOST_LOWER_DRAWN, (unit) => (unit === focus ? 3 : worstOf(unit)), focus.order);
  const marked = new Set(lower.flatMap((unit) => unit.uplinks).filter(markOf).map((cable) => cable.upper));
  const upper = switchesToDraw(uppersOf(lower), MOST_UPPER_DRAWN,
    (unit) => 4 * (unit === chosen?.upper) + 2 * (marked.has(unit) || markWeight(unit) > 0) + own.has(unit), 0);
  return { lower, upper, lowerCount: tier.length, upperCount: uppersOf(tier).size };
}

function switchRow(units, width, y, isUpper, focus, refocus) {
  const pitch = Math.min(320, (width - 60) / units.length), left = 56 + (width - 60 - pitch * units.length) / 2;
  const longest = units.reduce((most, unit) => Math.max(most, switchName(unit).length), 0);
  const inside = longest * 6.6 + 8 <= pitch * 0.86, boxWidth = inside ? Math.min(pitch * 0.9, Math.max(130, longest * 6.6 + 16)) : pitch * 0.72;
  const centreOf = new Map(units.map((unit, at) => [unit, left + (at + 0.5) * pitch]));
  const draw = (emphasised) => units.map((unit) => {
    const x = centreOf.get(unit), name = switchName(unit), shown = inside || name.length <= 14 ? name : `…${name.slice(-13)}`;
    const [textX, textY] = inside ? [x, y] : [x, y + (isUpper ? -16 : 16)];
    return svg(`g.switch.${markOf(unit) ?? ""}.${unit === focus || emphasised.has(unit) ? "focus" : ""}`,
      unit.uplinks.length ? { onclick: () => refocus(unit), cursor: "pointer" } : {}, svg("title", {}, name),
      svg("rect", { x: x - boxWidth / 2, y: y - 11, width: boxWidth, height: 22, rx: 4 }),
      svg("text", inside ? { x, y, "text-anchor": "middle" }
        : { transform: `translate(${textX} ${textY}) rotate(-90)`, "text-anchor": isUpper ? "start" : "end" }, shown),
      !inside && markOf(unit) && svg("text", { x, y, "text-anchor": "middle" }, SIGNS[markOf(unit)]));
  });
  return { centreOf, boxWidth, draw, labelRoom: inside ? 6 : 14 + 6.6 * Math.min(14, longest) };
}

/** What is wrong, and in which direction: "! lossy ↑ leaf3-0/2". */
function calloutText(cable) {
  const { finding } = cable, isItsOwn = finding?.part === cable.id;
  const arrow = !isItsOwn || !finding.direction ? "" : finding.direction === "both" ? "↕"
    : finding.end_switches[0] === cable.lower.name ? "↑" : "↓";
  return [SIGNS[markOf(cable)], finding?.code ?? cable.status, arrow, cable.id].filter(Boolean).join(" ");
}

/** `chosen` is a cable of `focus`, or nothing. */
function fabricDrawing(focus, chosen, width, refocus) {
  const view = windowAround(focus, chosen), gap = 190;
  const top = switchRow(view.upper, width, 0, true).labelRoom + 11;
  const upperRow = switchRow(view.upper, width, top, true, focus, refocus);
  const lowerRow = switchRow(view.lower, width, top + gap, false, focus, refocus);
  const drawn = view.lower.flatMap((unit) => unit.uplinks).filter((cable) => upperRow.centreOf.has(cable.upper));

  // Cables leave a switch side by side, so that parallel ones stay apart.
  const anchors = (row, unitOf, farX) => new Map([...groupBy(drawn, unitOf)].flatMap(([unit, own]) =>
    own.sort((a, b) => farX(a) - farX(b)).map((cable, at) =>
      [cable, row.centreOf.get(unit) + row.boxWidth * 0.9 * ((at + 0.5) / own.length - 0.5)])));
  const from = anchors(lowerRow, (cable) => cable.lower, (cable) => upperRow.centreOf.get(cable.upper));
  const to = anchors(upperRow, (cable) => cable.upper, (cable) => lowerRow.centreOf.get(cable.lower));
  const [lowerY, upperY] = [top + gap - 11, top + 11];
  const prominence = (cable) => 4 * (cable === chosen) + 2 * markWeight(cable) + (cable.lower === focus);
  drawn.sort((a, b) => prominence(a) - prominence(b));
  const crowded = drawn.length > 100;
  const lines = drawn.map((cable) => svg(
    `line.cable.${cable.status}.${markOf(cable) ? `marked.${markOf(cable)}` : crowded && cable.lower !== focus ? "faint" : ""}.${cable === chosen ? "chosen" : ""}`,
    { x1: from.get(cable), y1: lowerY, x2: to.get(cable), y2: upperY }, svg("title", {}, `${cable.id}: ${cable.status}, ${cableEnds(cable)}`)));

  const marked = drawn.filter(markOf);
  const callouts = marked.slice(-MOST_CALLOUTS).reverse().map((cable, at) => {
    const along = [0.5, 0.68, 0.32, 0.86][at], text = calloutText(cable).slice(0, 70), half = text.length * 3.7 + 8;
    const x = Math.max(half, Math.min(width - half, from.get(cable) + (to.get(cable) - from.get(cable)) * along));
    const y = lowerY + (upperY - lowerY) * along;
    return svg(`g.callout.${markOf(cable)}`, {}, svg("rect", { x: x - half, y: y - 11, width: 2 * half, height: 22, rx: 11 }),
      svg("text", { x, y, "text-anchor": "middle" }, text));
  });
  const ends = new Set(marked.flatMap((cable) => [cable.lower, cable.upper]));
  const height = top + gap + 11 + lowerRow.labelRoom;
  const someOf = (shown, all, tier) => `${shown < all ? `${whole(shown)} of` : "all"} ${whole(all)} ${tierName(tier)}`;
  const caption = `${someOf(view.lower.length, view.lowerCount, focus.tier)} and ${someOf(view.upper.length, view.upperCount, focus.tier + 1)}`;
  return [
    svg("svg.fabric", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": `Drawing of ${caption}` },
      svg("text.tier", { x: 0, y: top }, tierName(focus.tier + 1)), svg("text.tier", { x: 0, y: top + gap }, tierName(focus.tier)),
      lines, upperRow.draw(ends), lowerRow.draw(ends), callouts),
    hint(`Around ${switchName(focus)}: ${caption}. Choose a switch here, or a cable below, to draw its surroundings.`),
  ];
}
