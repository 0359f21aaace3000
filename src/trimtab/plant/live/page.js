// Everything from the plant is put in as text, never as markup.
const POLL_MS = 2000, PATIENCE_MS = 4000, HIGH_RISK_PERCENT = 20;
const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const SIGNIFICANT = Array.from({ length: 9 }, (_, place) => new Intl.NumberFormat("en", { maximumSignificantDigits: place + 1 }));
const $ = id => document.getElementById(id);
let shown = null, refusedPath = null;

function element(tag, content, className = "") {
  const made = document.createElement(tag);
  made.append(...[content].flat());
  made.className = className;
  return made;
}

function drawn(tag, attributes, ...content) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...content);
  return made;
}

function number(value, digits = 4) {
  if (value == null) return "–";
  const whole = Math.abs(value) >= 10 ** (digits - 1);
  return (whole ? WHOLE : SIGNIFICANT[digits - 1]).format(value);
}

// Enough figures to show how the two differ.
function digitsFor(now, advised) {
  const needed = Math.ceil(Math.log10(Math.abs(now) / Math.abs(advised - now))) + 2;
  return Number.isFinite(needed) ? Math.min(Math.max(needed, 4), 9) : 4;
}

async function call(path, options = {}) {
  const token = sessionStorage.getItem("token");
  const headers = { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) };
  const reply = await fetch(path, { signal: AbortSignal.timeout(PATIENCE_MS), ...options, headers });
  if (reply.status === 401) refusedPath = path;
  else if (path === refusedPath) refusedPath = null;
  $("sign-in").hidden = !refusedPath;
  const content = await reply.json();
  if (!reply.ok) throw Object.assign(new Error(content.error), { status: reply.status });
  return content;
}

function say(id, text, className = "") {
  if ($(id).textContent !== text) $(id).textContent = text;
  $(id).className = className;
}

function setpointRow({ name, now }, advice) {
  const advised = advice?.setpoints[name], moves = advice && advised !== advice.current[name];
  const digits = moves ? digitsFor(now, advised) : 4;
  return element("tr", [
    element("td", name),
    element("td", number(now, digits)),
    moves ? element("td", `${advised > now ? "▲" : "▼"} ${number(advised, digits)}`, "move") : element("td", advice ? "hold" : "–"),
    element("td", number(advice?.heading[name], digits)),
  ]);
}

function marginCell(margin, tone) {
  return margin < 0 ? element("td", `${number(-margin, 3)} past`, tone) : element("td", number(margin, 3));
}

function limitRow({ name, limit, now, margin }, advice) {
  const outlook = advice?.limits[name], high = outlook?.risk_percent >= HIGH_RISK_PERCENT;
  return element("tr", [
    element("td", [name, element("small", limit)]),
    element("td", number(now)),
    marginCell(margin, "alarm"),
    marginCell(outlook?.margin, "caution"),
    element("td", outlook ? `${outlook.risk_percent.toFixed(0)}%${high ? " high" : ""}` : "–", high ? "caution" : ""),
  ]);
}

function trend({ name, values, bounds }) {
  const known = [...values.filter(value => value != null), ...bounds];
  const low = Math.min(...known), high = Math.max(...known);
  const y = value => (high > low ? 72 - (64 * (value - low)) / (high - low) : 40).toFixed(1);
  const x = place => (48 + (228 * place) / (values.length - 1)).toFixed(1);
  const line = values.map((value, place) => value == null ? "" : `${values[place - 1] == null ? `M${x(place)} ${y(value)}L` : "L"}${x(place)} ${y(value)}`);
  const labels = known.length ? [...new Set([low, high])] : [];
  return element("figure", [
    element("figcaption", [element("span", name), element("b", number(values.at(-1)))]),
    drawn("svg", { viewBox: "0 0 280 80", role: "img", "aria-label": `The trend of ${name}` },
      ...bounds.map(bound => drawn("path", { class: "bound", d: `M48 ${y(bound)}H276` })),
      ...labels.map(value => drawn("text", { x: 43, y: y(value), dy: 3 }, number(value))),
      drawn("path", { d: line.join("") })),
  ]);
}

// The operator enters the setpoints from here once newer advice has come, so they keep their figures.
function responseLine({ time, accepted, reason, current, setpoints }) {
  const values = Object.entries(setpoints).map(([name, value]) => `${name} ${number(value, digitsFor(current[name], value))}`).join(", ");
  return element("li", `${time}: ${accepted ? `accepted ${values}` : "dismissed"}${reason ? ` (${reason})` : ""}`);
}

function show(state) {
  if (JSON.stringify(state) === JSON.stringify(shown)) return;
  shown = state;
  const advice = state.advice?.abstained ? null : state.advice;
  const moves = advice ? state.setpoints.filter(({ name }) => advice.setpoints[name] !== advice.current[name]).length : 0;
  document.body.classList.toggle("stale", Boolean(state.withdrawn));
  if (state.withdrawn) say("status", `${state.time ? "Advice withdrawn" : "No advice"}. ${state.withdrawn}`, "banner caution");
  else if (!advice) say("status", `No advice. ${state.advice.reasons.join(" ")}`, "banner caution");
  else if (advice.leading_back) say("status", "Advice leads back towards the usual settings, for the reasons below.", "banner caution");
  else say("status", moves ? `Advice: move ${moves} setpoint${moves > 1 ? "s" : ""}.` : "Advice: hold every setpoint.", "banner");
  $("goal").textContent = `Advice to ${state.goal} ${state.objective}`;
  say("time", state.time ? `Newest row: ${state.time}${state.from_the_past ? ", which is not today's data" : ""}` : "", state.from_the_past ? "caution" : "");
  $("setpoints").replaceChildren(...state.setpoints.map(setpoint => setpointRow(setpoint, advice)));
  $("effect").textContent = moves
    ? `Once settled where the moves are heading, ${state.objective} is expected to ${advice.expected_change < 0 ? "fall" : "rise"} by ` +
      `${number(Math.abs(advice.expected_change), 2)} (${number(Math.abs(advice.expected_change_percent), 2)}%).`
    : "";
  $("reasons").replaceChildren(...(advice?.reasons ?? []).map(reason => element("li", reason)));
  $("accept").disabled = $("dismiss").disabled = !advice || state.responses.some(r => r.advice_id === state.advice_id);
  $("limit-table").hidden = !state.limits.length;
  $("limits").replaceChildren(...state.limits.map(limit => limitRow(limit, advice)));
  $("responses").replaceChildren(...(state.responses.length ? state.responses.map(responseLine) : [element("li", "None yet.")]));
  $("trend-title").textContent = `Trends over the last ${state.trend_span}`;
  $("trends").replaceChildren(...state.trends.map(trend));
  $("retrain").hidden = state.drift.status !== "retrain";
  $("retrain").textContent = `The plant has drifted, so the model needs retraining. ${state.drift.reason}`;
  $("model").textContent = `Model ${state.model.version}`;
  $("drift").textContent = state.drift.reason;
  $("back").disabled = !state.model.previous;
}

async function refresh() {
  try {
    show(await call("state"));
  } catch (error) {
    const withdrawn = error.status === 401 ? "Sign in with the token." : "This page cannot reach the service.";
    if (shown) show({ ...shown, withdrawn, advice: null });
    else say("status", withdrawn, "banner caution");
  }
}

async function act(id, done, path, options) {
  try {
    await call(path, options);
    say(id, done);
    return true;
  } catch (error) {
    say(id, error.status ? error.message : "The service did not answer. Look whether this took effect.", "caution");
  } finally {
    refresh();
  }
}

async function respond(accepted) {
  const reason = $("reason").value.trim();
  if (!accepted && !reason) {
    say("answered", "Say why you dismiss it.", "caution");
    return $("reason").focus();
  }
  const body = JSON.stringify({ advice_id: shown.advice_id, accepted, reason });
  const done = `Recorded: the advice of ${shown.time} is ${accepted ? "accepted" : "dismissed"}.`;
  if (await act("answered", done, "responses", { method: "POST", body })) $("reason").value = "";
}

function changeModel(method, body) {
  say("swapped", "Loading the model.");
  return act("swapped", "The model is changed.", "model", { method, body, signal: null });
}

$("accept").onclick = () => respond(true);
$("dismiss").onclick = () => respond(false);
$("back").onclick = () => confirm(`Go back to model ${shown.model.previous}?`) && changeModel("DELETE");
$("swap").onchange = async ({ target }) => {
  if (target.files.length) await changeModel("PUT", target.files[0]);
  target.value = "";
};
$("sign-in").onsubmit = event => {
  event.preventDefault();
  sessionStorage.setItem("token", $("token").value.replace(/[^!-~]/g, ""));
  if (refusedPath === "model") {
    refusedPath = null;
    say("swapped", "Now choose the model again.");
  }
  refresh();
};
document.addEventListener("visibilitychange", refresh); // a hidden page's timers are slowed
(async () => {
  for (;;) {
    await refresh();
    await new Promise(resolve => setTimeout(resolve, POLL_MS));
  }
})();
