// The dialog page. It holds the dialog's state, and sends it with each turn.

import { $, ask, label, takeToken } from "./api.js";

const TONES = { found: "good", confirmed: "good", ambiguous: "warn", guessed: "warn", not_found: "bad" };
let overview, dialog;

function line(text, tone) {
  const item = document.createElement("li");
  label(item, text, tone);
  $("talk").append(item);
  item.scrollIntoView({ block: "nearest" });
  return item;
}

function offer(text, act, kind = "") {
  const button = Object.assign(document.createElement("button"), { onclick: act });
  label(button, text, kind);
  $("choices").append(button);
}

function save(geojson) {
  const href = URL.createObjectURL(new Blob([JSON.stringify(geojson)], { type: "application/geo+json" }));
  Object.assign(document.createElement("a"), { href, download: "dialog.geojson" }).click();
}

async function handOver(id, { latitude, longitude, side, destination }) {
  const body = JSON.stringify({ latitude, longitude, side, description: destination });
  try {
    const { done, detail } = await ask(`drones/${encodeURIComponent(id)}/destination`, { method: "POST", body });
    line(`${done ? "Acknowledged" : "Refused"}: ${detail}`, done ? "good" : "bad");
  } catch (error) {
    line(`Not acknowledged: ${error.message}`, "bad");
  }
}

async function show(reply) {
  [dialog, $("map").src, $("pin").hidden] = [reply.dialog, reply.picture, true];
  $("start").disabled = $("heading").disabled = true;
  $("choices").replaceChildren();
  if (reply.status === "confirmed") {
    const { drones } = await ask("fleet");
    for (const { id, pilot } of drones) if (pilot) offer(`Fly ${pilot.name} there`, () => handOver(id, reply));
  } else {
    for (const word of dialog.offered.length > 1 ? [..."ABC"].slice(0, dialog.offered.length) : ["Yes"]) offer(word, () => say(word));
    offer("No", () => say("No"), "quiet");
  }
  offer("Save GeoJSON", () => save(reply.geojson), "quiet");
}

async function say(text) {
  if ($("planner").inert || !(dialog || $("origin").reportValidity())) return;
  const [latitude, longitude] = $("start").value.split(",").map(Number);
  const start = { latitude, longitude, heading: ($("heading").value * Math.PI) / 180 };
  line(text, "said");
  const answer = line("Searching ...");
  $("planner").inert = true;
  try {
    const reply = await ask("dialog", { method: "POST", body: JSON.stringify({ dialog: dialog ?? { start }, text }), signal: null });
    label(answer, reply.message, TONES[reply.status]);
    $("text").value = "";
    await show(reply);
  } catch (error) {
    label(answer, error.message, "bad");
  }
  $("planner").inert = false;
  $("text").focus();
}

function begin() {
  [dialog, $("map").src] = [null, overview.picture];
  $("start").disabled = $("heading").disabled = false;
  $("talk").replaceChildren();
  $("choices").replaceChildren();
}

$("map").onclick = ({ offsetX, offsetY, target }) => {
  if (dialog) return;
  const [right, down, [a, b, c, d]] = [offsetX / target.width, offsetY / target.height, overview.corners];
  const between = (from, to, share) => from + (to - from) * share;
  $("start").value = [0, 1].map((i) => between(between(a[i], b[i], right), between(d[i], c[i], right), down).toFixed(6)).join(", ");
  Object.assign($("pin").style, { left: `${100 * right}%`, top: `${100 * down}%` });
  $("pin").hidden = false;
};
$("again").onclick = begin;
$("origin").onsubmit = (event) => event.preventDefault();
$("say").onsubmit = (event) => {
  event.preventDefault();
  say($("text").value);
};
takeToken();
try {
  overview = await ask("dialog");
  $("planner").hidden = false;
  begin();
} catch (error) {
  $("why").textContent = error.status === 401 ? "Give the token on the Drones page first." : error.message;
  $("trouble").hidden = false;
}
