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

const withCode = (text) => text.split("`").map((piece, at) => (at % 2 ? el("code", piece) : piece));

/** `jump(id)` gives a control that shows the link, or nothing where the page does not have it. */
function findingCard(finding, position, jump) {
  const tags = [DIRECTIONS[finding.direction], `scope ${finding.scope}`, `class ${finding.class}`];
  const jumps = finding.links.slice(0, 8).map(jump).filter(Boolean);
  const evidence = el("details", el("summary", `Evidence (${finding.evidence.length})`),
    el("ul", finding.evidence.map((line) => el("li", line))));
  evidence.open = position === 0 && finding.severity !== "note";
  return el(`article.finding.${finding.severity}`,
    el("h3", badge(finding.severity), el("span.code", finding.code), el("span.place", finding.place),
      tags.filter(Boolean).map((tag) => el("span.tag", tag))),
    el("p", finding.summary),
    finding.candidates && el("p.candidates", el("b", "Candidates "), finding.candidates),
    finding.next_step && el("p.next", el("b", "Next step "), withCode(finding.next_step)),
    finding.evidence.length > 0 && evidence,
    jumps.length > 0 && el("p.jumps", "Show ", jumps));
}

/** The first few, and more on request. */
function growingList(items, total, noun, step, render) {
  const list = el("div.list"), foot = el("div.pager");
  function grow() {
    const start = list.childElementCount;
    list.append(...items.slice(start, start + (start ? 100 : step)).map((item, at) => render(item, start + at)));
    const shown = list.childElementCount;
    fill(foot, shown < total && el("span", `${whole(shown)} of ${countOf(total, noun)}`),
      shown < items.length ? button("Show more", grow, "step") : shown < total && el("span", "The JSON has the rest."));
  }
  grow();
  return [list, foot];
}

function findingsSection(jump) {
  return data.findings.length > 0 && section("findings", "Findings", null,
    growingList(data.findings, data.finding_count, "finding", 6, (finding, at) => findingCard(finding, at, jump)));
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
  document.body.append(el("main", verdictBanner(), repairsSection(), sections, reachSection(), gapsSection(), plain,
    data.version && el("footer", `fabric-probe ${data.version}`, data.command && el("code", data.command))));
}

// Paper cannot unfold anything.
addEventListener("beforeprint", () => document.querySelectorAll(".finding details").forEach((part) => { part.open = true; }));
