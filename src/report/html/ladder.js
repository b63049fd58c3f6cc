// The frames between a station and its AP, each with its fields shaded by loss.

/** The loss, in nats, from which a field is worth a look, and at which its shade is darkest. */
const NOTABLE = 2.5;
const DARKEST = 10;
/** How many rungs show before the first evidence and after the last, until the rest are asked for. */
const CONTEXT = 8;

function shaded(node, loss) {
  node.style.setProperty("--heat", `${Math.round(100 * Math.min(loss / DARKEST, 1))}%`);
  return node;
}

function expectation({ expected, loss }) {
  const percent = (p) => (p > 0.999 ? ">99.9%" : `${(p * 100).toFixed(p < 0.1 ? 1 : 0)}%`);
  if (expected.length)
    return expected.map(({ value, p }) => el("span.choice", el("code", value), el("small", percent(p))));
  if (loss >= NOTABLE) return el("small", "no one value");
  return el("small", loss < 0.7 ? "as seen" : `as seen, ${percent(Math.exp(-loss))} of the time`);
}

function fieldTable(fields) {
  const numbered = fields.some((field) => field.frame != null);
  const titles = [...(numbered ? ["Frame"] : []), "Field", "Seen", "Expected", "Loss"];
  const row = (field) =>
    el(
      field.score >= report.threshold ? "tr.flagged" : "tr",
      numbered && el("td.frame", field.frame),
      el("td", el("code", field.name)),
      el("td", el("code.seen", field.seen)),
      el("td", expectation(field)),
      el("td.loss", shaded(el("i.cell"), field.loss), field.loss.toFixed(1)),
    );
  const head = titles.map((title) => el("th", title));
  return el("table.fields", el("thead", el("tr", head)), el("tbody", fields.map(row)));
}

function fieldsOf(rung) {
  return rung.fields.map((place) => {
    const [name, seen, loss, score, expected] = cells[place];
    return { name, seen, loss, score, expected };
  });
}

/** The fields of this rung that the incident names. A silence shares its number with the frame before it. */
function cited(incident, rung) {
  const here = incident.fields.filter(({ frame }) => frame === rung.frame);
  const isCited = (field) => here.some(({ name, seen }) => name === field.name && seen === field.seen);
  return here.length ? fieldsOf(rung).filter(isCited) : [];
}

function callout(field) {
  const likeliest = field.expected.find(({ value }) => value !== field.seen);
  // The arrow already says which step this is.
  if (field.name === "airlint.step" && !likeliest) return null;
  const instead = likeliest && [el("small", "expected"), el("code", likeliest.value)];
  return shaded(el(".callout", el("code", field.name, " = ", el("b", field.seen)), instead), field.loss);
}

function rungView(incident, rung, isEvidence) {
  const fields = fieldsOf(rung);
  const offset = (Date.parse(rung.time) - incident.start) / 1000;
  const strip = fields.map(({ name, seen, loss }) =>
    shaded(set(el("i.cell"), { title: `${name} = ${seen}, loss ${loss.toFixed(1)}` }), loss),
  );
  const summary = el(
    "summary",
    el("span.frame", rung.from && rung.frame),
    el("span.offset", `${offset < 0 ? "−" : "+"}${Math.abs(offset).toFixed(3)}`),
    el(
      ".between",
      el(
        `.arrow.${rung.from ? `from-${rung.from.toLowerCase()}` : "silence"}`,
        el("b", rung.title),
        rung.notes.map((note) => el("bdi", note)),
      ),
      cited(incident, rung).map(callout),
      rung.failed && el(`.outcome.${incident.severity}`, `✕ ${words(rung.failed)}`),
      rung.joined_ms != null && el(".outcome.ok", `✓ Joined in ${duration(rung.joined_ms)}`),
    ),
    el(".strip", strip),
  );
  const view = el(isEvidence ? "details.rung.evidence" : "details.rung", summary);
  summary.addEventListener("click", () => view.append(fieldTable(fields)), { once: true });
  return view;
}

function ladderView(incident) {
  const { station, rungs, omitted } = incident.ladder;
  const isFirst = ({ frame, time }) => frame === incident.fields[0]?.frame && time === incident.time;
  const isEvidence = rungs.map((rung) => isFirst(rung) || cited(incident, rung).length > 0);
  const isNews = rungs.map((rung, at) => Boolean(isEvidence[at] || rung.failed === incident.cause));
  const first = isNews.includes(true) ? isNews.indexOf(true) : rungs.length - 1;
  const last = Math.max(isNews.lastIndexOf(true), first);
  const recovery = incident.recovered ? rungs.findIndex((rung, at) => at > last && rung.joined_ms != null) : -1;
  const [from, to] = [Math.max(first - CONTEXT, 0), Math.max(last + CONTEXT, recovery) + 1];
  const aside = (...children) => el(".aside", el(".between", ...children));

  const views = (start, end) =>
    rungs.slice(start, end).flatMap((rung, step) => {
      const at = start + step;
      const moved = rung.bssid !== (at === from ? incident.bssid : (rungs[at - 1]?.bssid ?? incident.bssid));
      const view = rungView(incident, rung, isEvidence[at]);
      return moved ? [aside(el("span.moved", "with AP ", el("code", rung.bssid))), view] : [view];
    });
  const fold = (start, end, word) => {
    const row = aside(button(".link", () => row.replaceWith(...views(start, end)), `Show ${end - start} ${word}`));
    return start < end && row;
  };
  const party = (role, address) => el(".party", el("b", role), el("code", address));
  const head = el(
    ".ladder-head",
    el("span.frame", "Frame"),
    el("span.offset", "Seconds"),
    el(".parties", station ? party("Station", station) : party("Everyone", "broadcast"), party("AP", incident.bssid)),
    el(".scale", "Fields: usual", el("i"), "surprising"),
  );
  const rest = omitted > 0 && aside(el("small", `${number(omitted)} more are in the capture`));
  return el(".ladder", head, fold(0, from, "earlier"), views(from, to), fold(to, rungs.length, "later"), rest);
}
