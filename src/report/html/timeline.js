// When it happened: a lane for each cause, and one for the joins that worked.

const COLUMNS = 80;
const SECOND = 1000;
const DAY = 86400 * SECOND;
const TICK_STEPS = [
  ...[1, 2, 5, 10, 20, 50, 100, 200, 500],
  ...[1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200].map((step) => step * SECOND),
  ...[1, 2, 7, 14, 30, 91, 365, 730, 1826, 3652, 36524].map((step) => step * DAY),
];

function extent(times) {
  const first = times.reduce((a, b) => Math.min(a, b), Infinity);
  return [first, times.reduce((a, b) => Math.max(a, b), first)];
}

/** `on` has `select(incident)`, `cause(name)` and `range([from, to])`. */
function timeline(incidents, joins, range, on) {
  const [first, last] = range ?? extent([...incidents.flatMap(({ start, end }) => [start, end]), ...joins]);
  const margin = range ? 0 : Math.max((last - first) * 0.02, 100);
  const [from, span] = [first - margin, last - first + 2 * margin];
  const share = (ms) => Math.min(Math.max((ms - from) / span, 0), 1);
  const columns = (items, time) => [...grouped(items, (item) => Math.floor(share(time(item)) * COLUMNS)).values()];

  function place(node, start, count = 1) {
    node.style.left = `${share(start) * 100}%`;
    node.style.setProperty("--size", `${Math.min(9 + 2 * Math.log2(count), 17)}px`);
    return node;
  }

  // Incidents too close to tell apart share a mark, so the number of marks is bounded.
  function marks(group) {
    const [start, end] = extent(group.flatMap((incident) => [incident.start, incident.end]));
    const tail = place(el(`i.tail.${worst(group)}`), start);
    tail.style.width = `${(share(end) - share(start)) * 100}%`;
    const mark = button(`.mark.${worst(group)}`, () => on.select(group[0]));
    const title = `${clock(start)} ${group.length > 1 ? counted(group.length, "incident") : subject(group[0])}`;
    return [tail, place(set(mark, { title, ariaLabel: title, tabIndex: -1, incidents: group }), start, group.length)];
  }

  const causes = [...grouped(incidents, (incident) => incident.cause)].sort((a, b) => b[1].length - a[1].length);
  const labels = causes.map(([cause, group]) =>
    button(".lane", () => on.cause(cause), words(cause), el("b", number(group.length))),
  );
  const lanes = causes.map(([, group]) => el(".lane", columns(group, (incident) => incident.start).flatMap(marks)));
  const shownJoins = joins.filter((ms) => ms >= first && ms <= last);
  const joinMarks = columns(shownJoins, (ms) => ms).map((group) =>
    place(
      set(el("i.mark.ok"), { title: `${clock(group[0])} ${counted(group.length, "join")}` }),
      group[0],
      group.length,
    ),
  );
  const plot = el(
    ".plot",
    ticks(from, span).map(([ms, label]) => place(el(".tick", el("span", label)), ms)),
    lanes,
    el(".lane", joinMarks),
  );
  brush(plot, (shares) => on.range(shares.map((at) => Math.round(from + at * span))));
  return el(".timeline", el("", labels, el(".lane", "Joins completed", el("b", number(shownJoins.length)))), plot);
}

function ticks(from, span) {
  const step = TICK_STEPS.find((step) => span / step <= (innerWidth < 700 ? 3 : 8)) ?? span;
  const label = (ms) => {
    if (step >= DAY || (span > DAY && ms % DAY === 0)) return day(ms);
    return clock(ms, step < SECOND ? 12 : step < 60 * SECOND ? 8 : 5);
  };
  const found = [];
  for (let ms = Math.ceil(from / step) * step; ms < from + span; ms += step) found.push([ms, label(ms)]);
  return found;
}

/** Calls `done` with both ends of a drag across `plot`, as shares of its width. */
function brush(plot, done) {
  plot.onmousedown = (down) => {
    const { left, width } = plot.getBoundingClientRect();
    const at = ({ clientX }) => Math.min(Math.max((clientX - left) / width, 0), 1);
    const ends = (event) => [at(down), at(event)].sort((a, b) => a - b);
    const band = plot.appendChild(el(".band"));
    window.onmousemove = (move) => {
      const [from, to] = ends(move);
      set(band.style, { left: `${from * 100}%`, width: `${(to - from) * 100}%` });
    };
    window.onmouseup = (up) => {
      window.onmousemove = window.onmouseup = null;
      band.remove();
      if (Math.abs(up.clientX - down.clientX) > 8) done(ends(up));
    };
  };
}
