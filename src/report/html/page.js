// The page: its heading, its filters, the list, and the incident that is open.

/** Rows are added this many at a time, and only the open incident is drawn, so size does not slow the page. */
const ROWS = 100;
const MAX_PRINTED = 50;

const texts = [...document.querySelectorAll("#plain pre")].map((pre) => pre.textContent);
const incidents = report.incidents
  .map((incident, at) => {
    const { time, last_time, severity, cause, station, bssid, ssid, summary, file, id, fields } = incident;
    const known = [words(cause), cause, station, bssid, ssid, summary, file, id, ...fields.map(({ name }) => name)];
    const rank = SEVERITIES.indexOf(severity);
    const [start, end] = [time, last_time].map(Date.parse);
    return set(incident, { start, end, rank, text: texts[at], words: known.join("\n").toLowerCase() });
  })
  .sort((a, b) => a.rank - b.rank || (b.stations ?? 0) - (a.stations ?? 0) || a.start - b.start);
const joins = report.joins.map(Date.parse);
const files = report.captures.flatMap((capture) => capture.files);
const scope = files.length === 1 ? fileName(files[0]) : counted(files.length, "capture");

const NO_FILTER = { severity: null, cause: null, range: null, query: "" };
let filter = NO_FILTER;
let listed = [];
let selected = null;

const tiles = SEVERITIES.map((severity) => {
  const count = incidents.filter((incident) => incident.severity === severity).length;
  const name = severity === "info" || count === 1 ? severity : `${severity}s`;
  const tile = button(`.tile.${severity}`, () => toggle("severity", severity), el("b", number(count)), name);
  return set(tile, { disabled: count === 0, severity });
});
const search = set(el("input"), {
  type: "search",
  placeholder: "Search address, SSID, cause or field",
  ariaLabel: "Search",
  oninput: () => narrow({ query: search.value }),
});
const [chart, status, list, detail, printed] = [".chart", "span.status", "nav.list", ".detail", ".printed"].map(
  (name) => el(name),
);

/** An address matches however it is written: 02:11:…, 02-11-… or 0211.…. */
function matcher({ severity, cause, range, query }) {
  const terms = query.toLowerCase().split(/\s+/).filter(Boolean);
  const spellings = terms.map((term) => {
    const digits = term.replace(/[-.:]/g, "");
    return /^([0-9a-f]{2}){2,6}$/.test(digits) ? [term, digits.match(/../g).join(":")] : [term];
  });
  return (incident) =>
    (!severity || incident.severity === severity) &&
    (!cause || incident.cause === cause) &&
    (!range || (incident.end >= range[0] && incident.start <= range[1])) &&
    spellings.every((options) => options.some((term) => incident.words.includes(term)));
}

const toggle = (key, value) => narrow({ [key]: filter[key] === value ? null : value });

function narrow(change) {
  filter = { ...filter, ...change };
  listed = incidents.filter(matcher(filter));
  search.value = filter.query;
  for (const tile of tiles) tile.ariaPressed = tile.severity === filter.severity;
  status.replaceChildren();
  if (Object.values(filter).some(Boolean)) {
    status.append(
      `${number(listed.length)} of ${number(incidents.length)}`,
      button(".link", () => narrow(NO_FILTER), "Show all"),
    );
  }
  const range = ([from, to]) => narrow({ range: [from, Math.max(to, from + 1)] });
  const on = { select: open, cause: (cause) => toggle("cause", cause), range };
  chart.replaceChildren(
    listed.length ? timeline(listed, joins, filter.range, on) : el("p.note", "No incident matches."),
  );
  list.replaceChildren();
  list.scrollTop = 0;
  extendList(0, ROWS);
  select(listed.includes(selected) ? selected : listed[0]);
}

function extendList(from, to) {
  list.querySelector(".more")?.remove();
  listed.slice(from, to).forEach((incident, step) => {
    if (listed[from + step - 1]?.severity !== incident.severity) list.append(el("h3", words(incident.severity)));
    list.append(incidentRow(incident, open));
  });
  const more = () => extendList(to, to + ROWS);
  if (to < listed.length) list.append(button(".link.more", more, `Show more (${number(listed.length - to)} left)`));
}

function select(incident) {
  selected = incident;
  detail.replaceChildren(incident ? incidentView(incident) : "");
  const [at, rows] = [listed.indexOf(incident), list.querySelectorAll(".row").length];
  if (at >= rows) extendList(rows, at + ROWS);
  for (const mark of chart.querySelectorAll("button.mark")) mark.ariaCurrent = mark.incidents.includes(incident);
  for (const row of list.querySelectorAll(".row")) row.ariaCurrent = row.incident === incident;
  const row = list.querySelector('[aria-current="true"]');
  if (row) {
    const [depth, height] = [row.offsetTop - list.scrollTop, row.offsetHeight];
    if (depth < 0 || depth + height / 2 > list.clientHeight) list.scrollTop += depth - 2 * height;
  }
  return row;
}

/** Selects it, and makes the page's address a link to it. */
function open(incident) {
  select(incident).focus({ preventScroll: true });
  location.replace(`#${incident.id}`);
  const { top } = detail.getBoundingClientRect();
  if (top < 0 || top > innerHeight * 0.7) detail.scrollIntoView();
}

function followLink() {
  const incident = incidents.find(({ id }) => `#${id}` === location.hash);
  if (!incident || incident.id === selected?.id) return;
  if (!listed.includes(incident)) narrow(NO_FILTER);
  select(incident);
}

function heading() {
  const [first, last] = extent([...incidents.flatMap(({ start, end }) => [start, end]), ...joins]);
  const until = () => (day(last) === day(first) ? clock(last) : `${day(last)} ${clock(last)}`);
  const period = isFinite(first) && `${day(first)} ${clock(first)}${last - first >= 1000 ? ` to ${until()}` : ""} UTC`;
  const stations = new Set(incidents.map(({ station }) => station).filter(Boolean)).size;
  const total = (count, name) => el(".tile", el("b", number(count)), name);
  return el(
    "header.top",
    el("", el("h1", "Wi-Fi report"), el("p", el("bdi", scope), period && ` · ${period}`)),
    el(".tiles", tiles, total(stations, `${stations === 1 ? "station" : "stations"} affected`)),
  );
}

function doubts() {
  const lines = report.captures.flatMap(({ files, doubts }) =>
    doubts.map((doubt) => el("li", el("code", files[0]), `: ${doubt}`)),
  );
  lines.unshift(...report.doubts.map((doubt) => el("li", doubt)));
  const title = el("summary", `This report may be incomplete: ${counted(lines.length, "problem")} with the captures`);
  return (
    lines.length > 0 && set(el("details.card.doubts.warning", title, el("ul", lines)), { open: lines.length <= 3 })
  );
}

function footer() {
  const [seen, scored] = ["frames", "frames_scored"].map((key) => sum(report.captures, (capture) => capture[key]));
  return el(
    "footer",
    el(
      "p",
      "Loss is how much a field surprised a model of healthy traffic, in nats: 0.7 is a coin toss, 7 is one in a thousand. ",
      `Score is the part beyond what healthy devices show, and the model alerts from ${report.threshold.toFixed(1)}. `,
      "Fields named airlint.* are worked out; the others have Wireshark's names. Times are UTC. ",
      "This page holds addresses and network names, but no key material.",
    ),
    el(
      "p",
      `${counted(seen, "frame")} seen, ${number(scored)} scored · airlint ${report.version}, model ${report.model}`,
    ),
    files.length > 1 && el("details", el("summary", scope), el("pre", files.join("\n"))),
  );
}

function body() {
  if (incidents.length === 0) {
    const verdict = joins.length
      ? `${counted(joins.length, "join")} completed.`
      : "No station was heard to join, so this says little about the network.";
    return el(`section.card.quiet.${joins.length ? "ok" : "info"}`, el("h2", "No incidents"), el("p", verdict));
  }
  const hint = el("small", "Choose a cause, or drag to zoom");
  return [
    el("section.card.overview", el("header", el("h3", "Timeline", hint), status, search), chart),
    el("main", list, detail),
    printed,
  ];
}

document.getElementById("plain").remove();
document.title = `Wi-Fi report: ${scope}`;
document.body.append(el(".page", heading(), doubts(), body(), footer()));
narrow(NO_FILTER);
followLink();

window.onhashchange = followLink;
list.onkeydown = (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const next = step && listed[listed.indexOf(selected) + step];
  if (next) open(next);
  return !next;
};
window.onbeforeprint = () => {
  const left = listed.length - MAX_PRINTED;
  const rest =
    left > 0 ? [el("p.note", `${counted(left, "more incident")} did not fit. Filter the page to print others.`)] : [];
  printed.replaceChildren(...listed.slice(0, MAX_PRINTED).map(incidentView), ...rest);
};
window.onafterprint = () => printed.replaceChildren();
