// The parts that open and close every page: verdict, findings, gaps and the plain table.

const SOURCE_WARNINGS = {
  simulated: "Simulated: no hardware was measured.",
  imported: "Imported: another tool took these figures.",
};
const DIRECTIONS = { tx: "sending", rx: "receiving", both: "both directions" };

function verdictBanner() {
  const facts = [data.extent.replace(/^\(|\)$/g, ""), data.profile && `${data.profile} profile`,
    data.started && timeText(data.started)];
  return el(`header.verdict.${data.verdict}`,
    el("span.sign", { "aria-hidden": "true" }, SIGNS[data.verdict]),
    el("div", el("h1", el("strong", data.verdict), " ", data.news), el("p", facts.filter(Boolean).join("  ·  "))),
    el("div.origin", el("span.brand", "fabric-probe"),
      SOURCE_WARNINGS[data.source] && el("span.source", SOURCE_WARNINGS[data.source])));
}

const faultCount = data.findings.filter((finding) => finding.severity === "fault").length;
const FEW_FAULTS = 3;  // with more, the page opens on an overview

const withCode = (text) => text.split("`").map((piece, at) => (at % 2 ? el("code", piece) : piece));

/** `jump(id)` gives a control that shows the link, or nothing where the page does not have it. */
function findingCard(finding, position, jump) {
  const tags = [DIRECTIONS[finding.direction], `scope ${finding.scope}`, `class ${finding.class}`];
  const jumps = [...finding.links, finding.part, ...finding.candidate_ids].filter(Boolean).slice(0, 8).map(jump).filter(Boolean);
  const evidence = el("details", el("summary", `Evidence (${finding.evidence.length})`),
    el("ul", finding.evidence.map((line) => el("li", line))));
  evidence.open = position === 0 && finding.severity !== "note" && faultCount <= FEW_FAULTS;
  return el(`article.finding.${finding.severity}`, { id: `finding-${position + 1}`, tabindex: -1 },
    el("h3", data.findings.length > 1 && el("b.number", position + 1), badge(finding.severity), el("span.code", finding.code), el("span.place", finding.place),
      tags.filter(Boolean).map((tag) => el("span.tag", tag))),
    el("p", finding.summary),
    finding.cable && el("p.candidates", el("b", "Cable "), el("span.ends", finding.cable.replace("<->", "↔").replace(" -> ", " → "))),
    finding.labels && el("p.candidates", el("b", "In the plan "), finding.labels),
    finding.candidates && el("p.candidates", el("b", "Candidates "), finding.candidates),
    finding.next_step && el("p.next", el("b", "Next step "), withCode(finding.next_step)),
    el("div.more", finding.evidence.length > 0 && evidence, jumps.length > 0 && el("p.jumps", "Show ", jumps)));
}

/** The first few, and more on request. */
function growingList(items, total, noun, step, render) {
  const list = el("div.list"), foot = el("div.pager");
  function grow() {
    const start = list.childElementCount;
    items.slice(start, start + (start ? 100 : step)).forEach((item, at) => list.append(render(item, start + at)));
    const shown = list.childElementCount;
    fill(foot, shown < total && el("span", `${whole(shown)} of ${countOf(total, noun)}`),
      shown < items.length ? button("Show more", grow, "step") : shown < total && el("span", "The JSON has the rest."));
  }
  grow();
  return [list, foot];
}

/** Every confirmed fault is on show from the start. */
function findingsSection(jump) {
  return data.findings.length > 0 && section("findings", "Findings", null,
    growingList(data.findings, data.finding_count, "finding", Math.max(6, faultCount + 3), (finding, at) => findingCard(finding, at, jump)));
}

function revealFinding(number) {
  while (!document.getElementById(`finding-${number}`)) document.querySelector("#findings .pager button").click();
  reveal(`finding-${number}`);
}

function repairRows([kind, part, problem, action, oneEnd, otherEnd, rack, label, further, cable, adapter, chassis, check], at) {
  const facts = (...pairs) => pairs.filter(([, value]) => value).map(([name, value]) => el("p", el("span.hint", `${name} `), value));
  const ends = [oneEnd, otherEnd].filter(Boolean), cell = (...content) => el("td", content);
  return el("tbody",
    el("tr", el("td", { rowspan: 2 }, el("i.tick"), at + 1),
      cell(el("p", el("b", kind.replace("-", " "))), [...new Set([...(ends.length > 1 && ends.includes(part) ? [] : [part]), ...ends])]
        .filter((name) => name === part || !part.startsWith(`${name}:`)).map((name) => el("p.place", name))),
      cell(facts(["rack", rack], ["label", label], ["plan:", further], ["cable serial", cable], ["adapter serial", adapter], ["chassis serial", chassis])),
      cell(el("p.problem", problem), el("p", withCode(action)))),
    el("tr", el("td.check", { colspan: 3 }, check && [el("span.hint", "Check: "), el("code", check)])));
}

function printRepairList() {
  document.body.classList.add("only-repairs");
  addEventListener("afterprint", () => document.body.classList.remove("only-repairs"), { once: true });
  print();
}

/** For the technician: it can be printed with nothing but the verdict above it. */
function toRepairSection() {
  const headings = ["", "part and ends", "where, and serials", "what is wrong, and what to do"];
  return data.to_repair.length > 0 && section("to-repair", `Repair list (${whole(data.to_repair.length)})`,
    button("Print this list", printRepairList, "step"),
    data.repair_caveats.map((text) => hint(`Note: ${text}.`)),
    el("table", el("thead", el("tr", headings.map((title) => el("th", { scope: "col" }, title)))), data.to_repair.map(repairRows)));
}

function repairsSection() {
  return data.repairs.length > 0 && section("repairs", "Repair check", null,
    el("div.list", data.repairs.map(([outcome, reason]) => el("p.gap", el("b", outcome), " ", reason))));
}

function reachSection() {
  return data.reach.length > 0 && section("reach", "What this run could see", null,
    el("div.list", data.reach.map(([label, text]) => el("p.gap", el("b", label), " ", text))));
}

function gapsSection() {
  const gap = ([what, why, expected]) =>
    el("p.gap", el("b", what), expected && el("span.tag.missed", "should have been tested"), " ", why);
  return data.gaps.length > 0 &&
    section("gaps", "Not covered", null, growingList(data.gaps, data.gap_count, "gap", 12, gap));
}

function showPage(sections, plainTextOpen) {
  const plain = el("details.text", el("summary", "As plain text"), document.getElementById("plain"));
  plain.open = plainTextOpen;
  document.body.append(el("main", verdictBanner(), repairsSection(), sections, toRepairSection(), reachSection(), gapsSection(), plain,
    data.version && el("footer", `fabric-probe ${data.version}`, data.command && el("code", data.command))));
}

// Paper cannot unfold anything.
addEventListener("beforeprint", () => document.querySelectorAll(".finding details").forEach((part) => { part.open = true; }));
