// The report's data, and how its words, times and elements are made.

const report = JSON.parse(document.getElementById("data").textContent);
const cells = JSON.parse(document.getElementById("cells").textContent);

const SEVERITIES = ["error", "warning", "info"];
const WORDS = {
  ap_full: "AP full",
  eapol_timeout: "EAPOL timeout",
  invalid_pmkid: "Invalid PMKID",
  dhcp_failed: "DHCP failed",
  bss_changed: "BSS changed",
  eap: "EAP",
};

/** Children that are strings become text nodes. Nothing on the page is ever parsed as markup. */
function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag || "div");
  node.classList.add(...classes.filter(Boolean));
  node.append(...children.flat().filter((child) => child != null && child !== false));
  return node;
}

const set = Object.assign;
const button = (selector, onclick, ...children) => set(el(`button${selector}`, ...children), { onclick });
const words = (name) => WORDS[name] ?? name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");
const number = (count) => count.toLocaleString("en");
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const sum = (items, value) => items.reduce((total, item) => total + value(item), 0);
const day = (ms) => new Date(ms).toISOString().slice(0, 10);
const clock = (ms, digits = 8) => new Date(ms).toISOString().slice(11, 11 + digits);
const fileName = (path) => (path === "-" ? "standard input" : path.split("/").pop());
const worst = (items) => SEVERITIES.find((severity) => items.some((item) => item.severity === severity));

function duration(ms) {
  if (ms < 1000) return `${ms} ms`;
  if (ms < 120e3) return `${(ms / 1000).toFixed(1)} s`;
  return ms < 7200e3 ? `${Math.round(ms / 60e3)} min` : `${(ms / 3600e3).toFixed(1)} h`;
}

function grouped(items, key) {
  const groups = new Map();
  for (const item of items) {
    const name = key(item);
    if (!groups.has(name)) groups.set(name, []);
    groups.get(name).push(item);
  }
  return groups;
}

function subject({ station, stations, bssid, radio }) {
  if (station) return station;
  if (stations) return `${counted(stations, "station")} on ${bssid}`;
  if (bssid) return `BSS ${bssid}`;
  return radio.channel ? `Channel ${radio.channel}` : "The channel";
}

/** `bdi` keeps a right-to-left name from reordering what stands beside it. */
const network = (ssid) => ssid != null && el("bdi.ssid", ssid);
