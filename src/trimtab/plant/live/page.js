// Everything from the plant is put in as text, never as markup.
const READING_MS = 700; // a press this soon after the advice has changed was meant for the advice before
const POLL_MS = 2000, PATIENCE_MS = 4000, HIGH_RISK_PERCENT = 20;
const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const SIGNIFICANT = Array.from({ length: 9 }, (_, place) => new Intl.NumberFormat("en", { maximumSignificantDigits: place + 1 }));
const $ = id => document.getElementById(id);
let shown = null, refusedPath = null, changedAt = -Infinity, answering = false, messageFor = null;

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
  say("refused", refusedPath && token ? "That token is refused." : "", refusedPath && token ? "caution" : "");
  const content = await reply.json();
  if (!reply.ok) throw Object.assign(new Error(content.error), { status: reply.status });
  return content;
}

function say(id, text, className = "") {
  if ($(id).textContent !== text) $(id).textContent = text;
  $(id).className = className;
}

function setpointRow({ name, label, now }, advice) {
  const advised = advice?.setpoints[name], moves = advice && advised !== advice.current[name];
  const digits = moves ? digitsFor(now, advised) : 4;
  return element("tr", [
    element("td", label),
    element("td", number(now, digits)),
    moves ? element("td", `${advised > now ? "▲" : "▼"} ${number(advised, digits)}`, "move") : element("td", advice ? "hold" : "–"),
    element("td", number(advice?.heading[name], digits)),
  ]);
}

function marginCell(margin, tone) {
  return margin < 0 ? element("td", `${number(-margin, 3)} past`, tone) : element("td", number(margin, 3));
}

function limitRow({ name, label, limit, now, margin }, advice) {
  const outlook = advice?.limits[name], high = outlook?.risk_percent >= HIGH_RISK_PERCENT;
  return element("tr", [
    element("td", [label, element("small", limit)]),
    element("td", number(now)),
    marginCell(margin, "alarm"),
    marginCell(outlook?.margin, "caution"),
    element("td", outlook ? `${outlook.risk_percent.toFixed(0)}%${high ? " high" : ""}` : "–", high ? "caution" : ""),
  ]);
}

function trend({ name, values, bounds }, caption = number(values.at(-1))) {
  const known = [...values.filter(value => value != null), ...bounds];
  const low = Math.min(...known), high = Math.max(...known);
  const y = value => (high > low ? 72 - (64 * (value - low)) / (high - low) : 40).toFixed(1);
  const x = place => (48 + (228 * place) / (values.length - 1)).toFixed(1);
  const line = values.map((value, place) => value == null ? "" : `${values[place - 1] == null ? `M${x(place)} ${y(value)}L` : "L"}${x(place)} ${y(value)}`);
  const labels = known.length ? [...new Set([low, high])] : [];
  return element("figure", [
    element("figcaption", [element("span", name), element("b", caption)]),
    drawn("svg", { viewBox: "0 0 280 80", role: "img", "aria-label": `The trend of ${name}` },
      ...bounds.map(bound => drawn("path", { class: "bound", d: `M48 ${y(bound)}H276` })),
      ...labels.map(value => drawn("text", { x: 43, y: y(value), dy: 3 }, number(value))),
      drawn("path", { d: line.join("") })),
  ]);
}

// The operator enters the setpoints from here once newer advice has come, so they keep their figures.
function responseLine({ time, accepted, reason, current, setpoints }) {
  const label = name => shown.setpoints.find(each => each.name === name)?.label ?? name;
  const values = Object.entries(setpoints).map(([name, value]) => `${label(name)} ${number(value, digitsFor(current[name], value))}`).join(", ");
  return element("li", `${time}: ${accepted ? `accepted ${values}` : "dismissed"}${reason ? ` (${reason})` : ""}`);
}

function answerable(state) {
  return Boolean(state?.advice && !state.advice.abstained && !state.responses.some(r => r.advice_id === state.advice_id));
}

// A message goes when the advice that it is about does.
function tell(text, className = "", advice = shown?.advice_id) {
  messageFor = advice;
  say("answered", advice === shown?.advice_id ? text : "", text ? className : "");
}

function show(state) {
  if (JSON.stringify(state) === JSON.stringify(shown)) return;
  const figures = each => JSON.stringify(each?.advice?.setpoints);
  if (shown?.advice && figures(state) !== figures(shown)) changedAt = performance.now();
  if (messageFor !== state.advice_id) tell("");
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
      `${`${number(Math.abs(advice.expected_change), 2)} ${state.unit}`.trim()} (${number(Math.abs(advice.expected_change_percent), 2)}%).`
    : "";
  $("reasons").replaceChildren(...(advice?.reasons ?? []).map(reason => element("li", reason)));
  // A button that is disabled outright would lose the keyboard's focus.
  for (const id of ["accept", "dismiss"]) $(id).setAttribute("aria-disabled", !answerable(state));
  const passed = state.limits.filter(({ margin }) => margin < 0);
  $("past-limit").hidden = !passed.length;
  $("past-limit").textContent = passed.map(({ label, limit, now }) => `${label} is ${number(now)}, past its limit of ${limit}.`).join(" ");
  $("rehearsal").hidden = !state.rehearsal;
  $("rehearsal").textContent = `This is a replay or a rehearsal, not the live plant.${state.recorded ? "" : " Nothing is recorded."}`;
  if (!$("whatif-name").length) $("whatif-name").append(...state.setpoints.map(({ name, label }) => new Option(label, name)));
  $("limit-table").hidden = !state.limits.length;
  $("limits").replaceChildren(...state.limits.map(limit => limitRow(limit, advice)));
  $("responses").replaceChildren(...(state.responses.length ? state.responses.map(responseLine) : [element("li", "None yet.")]));
  $("trend-title").textContent = `Trends over the last ${state.trend_span}`;
  $("trends").replaceChildren(...state.trends.map(each => trend(each)));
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
    if (shown) show({ ...shown, withdrawn, advice: null, advice_id: null });
    else say("status", withdrawn, "banner caution");
  }
}

function failure(error) {
  return error.status ? error.message : "The service did not answer. Look whether this took effect.";
}

async function respond(accepted) {
  if (answering || !answerable(shown)) return;
  if (performance.now() - changedAt < READING_MS) return tell("The advice has just changed. Read it, and answer again.", "caution");
  const reason = $("reason").value.trim(), { advice_id, time, recorded } = shown;
  if (!accepted && !reason) {
    tell("Say why you dismiss it.", "caution");
    return $("reason").focus();
  }
  answering = true;
  try {
    await call("responses", { method: "POST", body: JSON.stringify({ advice_id, accepted, reason }) });
    $("reason").value = "";
    tell(`${recorded ? "Recorded" : "In this replay only"}: the advice of ${time} is ${accepted ? "accepted" : "dismissed"}.`, "", advice_id);
    await refresh();
  } catch (error) {
    await refresh();
    tell(failure(error), "caution");
  }
  setTimeout(() => { answering = false; }, READING_MS); // the second click of two must not answer the next advice
}

async function ask(event) {
  event.preventDefault();
  $("whatif-charts").replaceChildren();
  try {
    const body = JSON.stringify({ setpoints: { [$("whatif-name").value]: $("whatif-value").valueAsNumber } });
    const { supported, notes, outputs, minutes } = await call("whatif", { method: "POST", body });
    const span = `Each chart is the expected change over the next ${number(minutes.at(-1))} minutes, with its settled size and 95% interval.`;
    say("whatif-notes", supported ? span : `The log does not support this, so the figures are a guess. ${notes.join(" ")}`, supported ? "" : "caution");
    $("whatif-charts").append(...Object.values(outputs).map(({ label, unit, path, change, low, high, settles, can_tell }) => trend(
      { name: label, values: path, bounds: settles ? [low, high] : [] },
      !settles ? "does not settle" : !can_tell ? "cannot tell" : `${number(change, 3)} ${unit} (${number(low, 2)} to ${number(high, 2)})`)));
  } catch (error) {
    say("whatif-notes", failure(error), "caution");
  }
}

async function changeModel(method, body) {
  say("swapped", "Loading the model.");
  try {
    await call("model", { method, body, signal: null });
    say("swapped", "The model is changed.");
  } catch (error) {
    say("swapped", failure(error), "caution");
  }
  refresh();
}

$("accept").onclick = () => respond(true);
$("dismiss").onclick = () => respond(false);
$("reason").onkeydown = ({ key }) => { if (key === "Enter") respond(false); };
$("whatif").onsubmit = ask;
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
