// Asks the gateway for the fleet ten times a second while the page is visible.
// Whatever a person or a drone wrote goes into the page through textContent only.

import { $, ask, label, takeToken } from "./api.js";
import { drawPath } from "./path.js";

const PERIOD_MS = 100, STALE_SECONDS = 1;
const TONES = { commanding: "good", shadow: "warn", target_seen: "note", arrived: "good", not_found: "bad", silent: "bad" };
const AXES = [["forward", "m/s", 0, 2], ["yaw rate", "rad/s", -1, 1], ["climb", "m/s", -1, 1]];
const cards = new Map();

function bars(box, rows) {
  while (box.children.length < rows.length) box.append($("bar").content.cloneNode(true));
  while (box.children.length > rows.length) box.lastElementChild.remove();
  rows.forEach(([name, text, value, low, high], index) => {
    const [title, track, figure] = box.children[index].children;
    const [from, to] = [0, value].map((x) => 100 * Math.min(Math.max((x - low) / (high - low), 0), 1));
    title.textContent = name;
    figure.textContent = text;
    Object.assign(track.firstChild.style, { left: `${Math.min(from, to)}%`, width: `${Math.abs(to - from)}%` });
  });
}

function makeCard(id) {
  const root = $("drone").content.firstElementChild.cloneNode(true), card = { root, orders: 0 };
  for (const part of root.querySelectorAll("[data-is]")) card[part.dataset.is] = part;

  async function order(what, body) {
    const turn = ++card.orders, started = performance.now();
    const show = (text, tone) => turn === card.orders && label(card.answer, text, tone);
    show("Waiting for the pilot ...", "warn");
    try {
      const { done, detail } = await ask(`drones/${encodeURIComponent(id)}/${what}`, { method: "POST", body });
      const took = Math.round(performance.now() - started);
      show(done ? `Acknowledged in ${took} ms: ${detail}` : `Refused: ${detail}`, done ? "good" : "bad");
    } catch (error) {
      show(`Not acknowledged: ${error.message}`, "bad");
    }
  }
  card.stop.onclick = () => order("stop");
  card.tour.onclick = () => order("tour");
  card.form.onsubmit = (event) => {
    event.preventDefault();
    order("instruction", JSON.stringify({ text: card.form.elements.text.value }));
  };
  $("drones").append(root);
  cards.set(id, card);
  return card;
}

function showDrone({ id, silent, pilot, frame }) {
  const card = cards.get(id) ?? makeCard(id), live = frame && frame.age < STALE_SECONDS;
  const mode = silent > STALE_SECONDS ? "silent" : pilot?.mode ?? "own client";
  card.root.classList.toggle("stale", !live);
  card.name.textContent = pilot?.name ?? id.slice(0, 8);
  label(card.mode, mode === "silent" ? `silent for ${Math.round(silent)} s` : mode, TONES[mode], "pill");
  label(card.status, live ? frame.action.status.replace("_", " ") : "", TONES[frame?.action.status], "pill");
  card.stop.hidden = card.form.hidden = !pilot;
  card.tour.hidden = !pilot?.offers_tour;
  card.message.textContent = pilot?.message ?? "This drone has a flight loop of its own, which takes no orders from here.";
  card.rules.textContent = pilot?.rules.length ? `Supervisor: ${pilot.rules.join(", ").replaceAll("_", " ")}` : "";

  // A pilot's setpoint is what the vehicle got. In shadow, and without a pilot, there is only the policy's action.
  const raw = live ? [frame.action.forward, frame.action.yaw_rate, frame.action.climb] : [0, 0, 0];
  const command = pilot && pilot.mode !== "shadow" ? pilot.setpoint : raw;
  bars(card.command, AXES.map(([name, unit, low, high], i) => [name, `${command[i].toFixed(2)} ${unit}`, command[i], low, high]));
  if (!frame) return;

  const { depth, vision, projector, decoder, gateway } = frame.seconds;
  const times = Object.entries({ depth, vision, projector, decoder, "all, with queues": gateway });
  if (pilot?.age != null) times.push(["command age", pilot.age]);
  const longest = Math.max(0.02, gateway);
  bars(card.latency, times.map(([name, seconds]) => [name, `${(1000 * seconds).toFixed(1)} ms`, seconds, 0, name === "command age" ? 0.4 : longest]));
  card.instruction.textContent = card.instruction.title = frame.instruction;
  if (frame.camera) [card.camera.src, card.depth.src] = [frame.camera, frame.depth];
  drawPath(card.path, frame);
}

function onScreen({ root }) {
  const { top, bottom } = root.getBoundingClientRect();
  return bottom > 0 && top < innerHeight;
}

async function refresh() {
  try {
    const pictures = [...cards].filter(([, card]) => onScreen(card)).map(([id]) => id).join();
    const { checkpoint, replicas, drones } = await ask(`fleet?${new URLSearchParams({ pictures })}`);
    const counts = Object.entries(replicas ?? {}).map(([stage, count]) => `${stage} \u00d7${count}`);
    $("serving").textContent = checkpoint ? [`checkpoint ${checkpoint.slice(0, 8)}`, ...counts].join(" \u00b7 ") : "";
    label($("link"), checkpoint ? "live" : "waiting for the stages", checkpoint ? "good" : "warn", "pill");
    drones.forEach(showDrone);
    for (const [id, card] of cards) {
      if (!drones.some((drone) => drone.id === id)) cards.delete(id) && card.root.remove();
    }
    [$("sign-in").hidden, $("empty").hidden, document.body.className] = [true, drones.length > 0, ""];
  } catch (error) {
    label($("link"), error.status === 401 ? "locked" : error.status ? error.message : "no gateway", "bad", "pill");
    [$("sign-in").hidden, $("empty").hidden, document.body.className] = [error.status !== 401, true, "offline"];
  }
}

$("sign-in").onsubmit = (event) => {
  event.preventDefault();
  sessionStorage.token = event.target.elements.token.value.trim();
  event.target.reset();
};
addEventListener("hashchange", takeToken);
takeToken();
for (;;) {
  if (!document.hidden) await refresh();
  await new Promise((resolve) => setTimeout(resolve, PERIOD_MS));
}
