// One incident: as a line of the list, and in full.

function incidentRow(incident, select) {
  const { severity, cause, count, recovered, ssid, start } = incident;
  const row = button(
    `.row.${severity}`,
    () => select(incident),
    el(
      "span.line",
      el("b", words(cause)),
      count > 1 && el("small", `× ${number(count)}`),
      recovered && el("span.pill.ok", "recovered"),
      el("time", clock(start)),
    ),
    el("span.line", el("code", subject(incident)), network(ssid)),
  );
  return set(row, { incident });
}

function facts(incident) {
  const { station, bssid, ssid, stage, radio, start, end, detected_by, score } = incident;
  const signal = [
    radio.station_dbm != null && `station ${radio.station_dbm} dBm`,
    radio.ap_dbm != null && `AP ${radio.ap_dbm} dBm`,
    radio.retry_share > 0 && `${Math.round(radio.retry_share * 100)}% retries`,
    radio.heard && radio.heard !== "both" && `only the ${radio.heard === "ap" ? "AP" : "station"} heard`,
  ];
  const all = {
    Station: station && el("code", station),
    AP: bssid && el("code", bssid),
    Network: network(ssid),
    Channel: radio.channel,
    Stage: words(stage),
    "First seen": `${day(start)} ${clock(start, 12)}`,
    Lasted: end > start && duration(end - start),
    Radio: signal.filter(Boolean).join(", "),
    "Found by": `${detected_by.join(" and ")}, score ${score.toFixed(1)}`,
  };
  const known = Object.entries(all).filter(([, value]) => value);
  return el(
    "dl.facts",
    known.map(([name, value]) => el("", el("dt", name), el("dd", value))),
  );
}

function diagram(incident) {
  if (incident.ladder) {
    const title = incident.stations ? "What one of these stations saw" : "What the air showed";
    return [el("h3", title, el("small", "Open a frame to see all its fields")), ladderView(incident)];
  }
  const reason =
    incident.station || incident.stations
      ? `A page draws at most ${number(report.max_ladders)} incidents. To draw this one, scan with --bssid ${incident.bssid}.`
      : "This incident belongs to no one exchange, so it has no diagram.";
  return el("p.note", reason);
}

function whereabouts({ file, evidence, station, bssid, fields, id }) {
  const frames = [...new Set(fields.map(({ frame }) => frame).filter(Boolean))];
  const filter =
    station || bssid ? `wlan.addr == ${station ?? bssid}` : frames.length && `frame.number >= ${frames[0]}`;
  const all = { Capture: file, "Wireshark filter": filter, "Annotated frames": evidence, Incident: id };
  const known = Object.entries(all).filter(([, value]) => value);
  return el(
    "dl.where",
    known.flatMap(([name, value]) => [el("dt", name), el("dd", el("code", value))]),
  );
}

function copyButton(text) {
  const say = (word) => () => (copy.textContent = word);
  const write = async () => navigator.clipboard.writeText(text);
  const copy = button(".plain", () => write().then(say("Copied"), say("The browser refused")), "Copy as text");
  return copy;
}

function incidentView(incident) {
  const { severity, cause, recovered, summary, advice, fields, text } = incident;
  return el(
    `article.card.${severity}`,
    el(
      "header",
      el("h2", words(cause)),
      el("span.pill", severity),
      recovered && el("span.pill.ok", "recovered"),
      copyButton(text),
    ),
    el("p.summary", summary),
    el("p.advice", el("b", "Next: "), advice),
    facts(incident),
    diagram(incident),
    el("h3", "Evidence"),
    fieldTable(fields),
    whereabouts(incident),
  );
}
