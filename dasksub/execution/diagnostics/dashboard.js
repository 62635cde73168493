// The dasksub tab. Figures arrive as text from the code behind `show`, and are never rounded here.
const MOST_ROWS = 600, FOLD_ABOVE = 60, FOLDED_ROWS = 4, MOST_PANELS = 6, MOST_LINES = 8;
const COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#7b61c9", "#6b7280"];
const DASHES = ["", "6 3", "2 3", "8 3 2 3"];
const $ = (id) => document.getElementById(id);
const count = (n) => n.toLocaleString("en");

const runs = new Map(); // by key
const unfolded = new Set(); // what the reader has opened
const colours = new Map();
let heard = performance.now(), isReachable = true, failureOrder = new Map();

// ---- Building the page

// Strings are appended as text, so a user's names are never read as markup.
function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat(Infinity).filter(Boolean));
  return node;
}
const make = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);
const shape = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const div = (kind, ...children) => make("div", { class: kind }, ...children);
const span = (kind, ...children) => make("span", { class: kind }, ...children);
const mark = (from, to, colour, extra = "") =>
  make("i", { style: `left:${100 * from}%;width:${100 * (to - from)}%;background:${colour};${extra}` });
const bar = (share, colour) => div("track progress", mark(0, share, colour));
const toggle = (key, words) => make("button", { "data-key": key, "aria-expanded": unfolded.has(key) }, words);

// Only what differs is changed, so that a selection, a click or an open traceback lives on.
function patch(parent, wanted) {
  wanted.forEach((node, place) => {
    const old = parent.childNodes[place];
    if (!old) return parent.append(node);
    if (old.nodeName !== node.nodeName) return old.replaceWith(node);
    if (old.isEqualNode(node)) return;
    if (node instanceof Text) return void (old.data = node.data);
    for (const name of old.getAttributeNames()) if (name !== "open" && !node.hasAttribute(name)) old.removeAttribute(name);
    for (const { name, value } of node.attributes) old.setAttribute(name, value);
    patch(old, [...node.childNodes]);
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}
const show = (id, ...children) => patch($(id), [...make("div", {}, ...children).childNodes]);

function showOptions(id, options) {
  const chosen = $(id).value;
  show(id, options.map(([value, words]) => make("option", { value }, words)));
  $(id).value = options.some(([value]) => value === chosen) ? chosen : options[0]?.[0];
  $(id).hidden = options.length < 2;
}

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) (groups.get(keyOf(item)) ?? groups.set(keyOf(item), []).get(keyOf(item))).push(item);
  return groups;
}

function colourOf(method) {
  if (!colours.has(method)) colours.set(method, COLOURS[colours.size % COLOURS.length]);
  return colours.get(method);
}

function clock(seconds) {
  const whole = Math.round(seconds), two = (n) => String(Math.floor(n)).padStart(2, "0");
  return `${Math.floor(whole / 3600)}:${two((whole / 60) % 60)}:${two(whole % 60)}`;
}

// ---- The run's state

// Its name, its look and a sentence on it.
function stateOf(run) {
  const resume = "Finished samples are stored; run again to go on.";
  const silence = run.age + (performance.now() - heard) / 1000;
  if (run.state === "finished") return [run.state, "good", ""];
  if (run.state === "interrupted") return [run.state, "doubtful", resume];
  if (run.ended) return [run.state, "bad", run.notice];
  if (!run.connected) return ["lost", "bad", `The run's process has gone without a last word. ${resume}`];
  if (!isReachable) return ["lost", "bad", `The scheduler does not answer: the run was killed, or the way to it is broken. ${resume}`];
  if (silence > run.patience) return ["not answering", "doubtful", `No word for ${clock(silence)}. The run may be suspended, or its machine asleep.`];
  return [run.state, "", run.notice];
}

function drawState(run) {
  const [state, look, sentence] = stateOf(run), isLive = !look;
  const tile = (value, label, kind = "") => div(kind, make("b", {}, value), label);
  const percent = (done, total) => `${total ? Math.floor((100 * done) / total) : 100}%`;
  const left = run.seconds_left === null ? "–" : `${run.is_lower_bound ? "≥ " : ""}${clock(run.seconds_left)}`;
  show("title", run.title);
  show("state", state);
  $("state").className = look;
  document.title = `${state === "running" ? percent(run.done, run.total) : state} · ${run.title}`;
  show("notices", [sentence, isLive && run.activities.join(" ")].filter(Boolean).map((words) => make("p", {}, words)));
  show("tiles",
    tile(percent(run.done, run.total), `${count(run.done)} of ${count(run.total)} samples`),
    isLive ? [
      tile(left, `left, after ${clock(run.seconds)}`),
      tile(count(run.rate < 10 ? +run.rate.toFixed(1) : Math.round(run.rate)), "samples a second"),
      tile(count(run.workers), run.workers === 1 ? "worker" : "workers"),
    ] : tile(clock(run.seconds), run.ended ? "in all" : "at its last word"),
    tile(count(run.failed), `evaluation${run.failed === 1 ? "" : "s"} failed`, run.failed ? "failed" : ""));
  show("methods", run.methods.map(({ name, done, total, failed }) =>
    div("", span(failed ? "failed" : "", name), bar(total ? done / total : 1, colourOf(name)), span("faint", percent(done, total)))));
  const { figures } = run, isBehind = figures?.tables && figures.done !== run.done && run.seconds - figures.seconds > 5;
  show("currency", isBehind && `as they stood at ${clock(figures.seconds)}`);
  const absence = figures?.fault ? `The figures cannot be drawn (${figures.fault}).` :
    !figures && !isLive && "Figures are sent only while this page is open.";
  show("counts", [...(figures?.remarks ?? []), absence && `${absence} \`dasksub show\` prints them.`]
    .filter(Boolean).map((words) => make("p", {}, words)));
}

// New failures go to the end, so that none moves under the reader's hand.
function drawFailures(failures) {
  const place = ([, summary, traceback]) => {
    if (!failureOrder.has(summary + traceback)) failureOrder.set(summary + traceback, failureOrder.size);
    return failureOrder.get(summary + traceback);
  };
  failures.forEach(place);
  $("failed").hidden = !failures.length;
  show("failures", [...failures].sort((a, b) => place(a) - place(b)).map(([where, summary, traceback]) =>
    div("", div("failed", summary), div("faint", where),
      traceback && make("details", {}, make("summary", {}, "Traceback"), make("pre", {}, traceback)))));
}

// ---- The filter

// In lower case and with numbers in one spelling, so that alpha=1e-2 finds alpha=0.01.
const wordsOf = (text) => text.toLowerCase().split(/[\s,()]+/).filter(Boolean)
  .map((word) => word.replace(/(?<=^|=)[-+]?[\d.]+(e[-+]?\d+)?$/, (number) => (isNaN(+number) ? number : +number)));

// A word is also found by its parts: mine:Model by model, and corruption_fraction=0.1 by fraction=0.1.
const spellings = (text) => wordsOf(text).flatMap((word) => [
  word, ...word.split(/[:+]/), word.replace(/^(corruption|protocol)_/, ""),
  ...(/^(method|corruption|features|protocol)=/.test(word) ? word.split(/[=:+]/).slice(1) : []),
]);

// A test of a row, or of one of its candidates. Words match whole, but the start of an unknown name will do.
function filterOf(table, terms) {
  const typed = wordsOf($("filter").value);
  if (!typed.length) return null;
  const ofConfigs = terms.map((own) => spellings(own.join(" "))), ofConditions = table.conditions.map(spellings);
  const known = new Set([...ofConfigs, ...ofConditions, ...table.rows.map((row) => spellings(row.name))].flat());
  const tests = typed.map((wanted) => known.has(wanted) || /=.|^[-\d.]+$/.test(wanted) ?
    (word) => word === wanted : (word) => word.startsWith(wanted));
  return (row, configs = row.configs) => {
    const shown = [...ofConditions[row.condition], ...spellings(row.name)];
    return configs.some((config) => tests.every((test) => shown.some(test) || ofConfigs[config].some(test)));
  };
}

// ---- Leaders

const byFigure = (a, b) => (b.figure?.[0] ?? -1) - (a.figure?.[0] ?? -1);

// Marks the best of each condition, among all its rows whatever the filter keeps.
function markLeaders(rows) {
  for (const rivals of groupBy(rows, (row) => row.condition).values()) {
    const best = Math.max(...rivals.map((row) => row.figure?.[0] ?? -1));
    const isSettled = rivals.every((row) => !row.open);
    for (const row of rivals) {
      row.leads = rivals.length > 1 && Math.abs(row.figure?.[0] - best) < 1e-9;
      row.badge = row.leads ? (isSettled ? "best" : "leads so far") : row.tied ? "tied" : "";
    }
  }
}

// ---- Curves

// Until any test figure is in, tuned methods are drawn by their best setting on validation rows.
function curveRows(rows) {
  if (rows.some((row) => row.figure)) return [rows.filter((row) => row.figure), ""];
  const early = rows.filter((row) => row.open && row.candidates?.[0].text).map((row) =>
    ({ ...row, figure: Array(3).fill(row.candidates[0].value), text: row.candidates[0].text, tied: false }));
  markLeaders(early);
  return [early, early.length ? `${early[0].tuned_on} of the leading settings, until test rows are scored.` : ""];
}

// Of too many lines, those that lead somewhere and then each method's best.
function fewLines(lines) {
  if (lines.length <= MOST_LINES) return lines;
  const leads = (line) => line.filter((row) => row.leads).length;
  const mean = (line) => line.reduce((sum, row) => sum + row.figure[0], 0) / line.length;
  const ranked = [...lines].sort((a, b) => leads(b) - leads(a) || b.length - a.length || mean(b) - mean(a));
  const firsts = [...groupBy(ranked, (line) => line[0].family).values()].map(([first]) => first);
  const kept = [...new Set([...firsts, ...ranked.filter(leads)])].slice(0, MOST_LINES);
  return lines.filter((line) => kept.includes(line));
}

function valueTicks(values) {
  const [least, most] = [Math.min(...values), Math.max(...values)];
  const step = [0.5, 1, 2, 5, 10, 20].find((size) => most - least <= 5 * size) ?? 20;
  const last = Math.max(1, Math.ceil(most / step)), first = Math.min(last - 1, Math.floor(least / step));
  return Array.from({ length: last - first + 1 }, (_, n) => (first + n) * step);
}

function panel({ title, axis, stops }, byCondition, width) {
  const [rows, remark] = curveRows(stops.flatMap(([x, tick, condition]) => (byCondition.get(condition) ?? []).map((row) => ({ ...row, x, tick }))));
  const every = [...groupBy(rows, (row) => row.name).values()], lines = fewLines(every);
  const height = 230, [left, right, top, bottom] = [36, 12, 12, axis ? 38 : 24];
  const ticks = valueTicks(lines.length ? lines.flat().map((row) => row.figure[0]) : [0, 100]);
  const [first, last] = [stops[0][0], stops.at(-1)[0]];
  const scale = first > 0 && last >= 50 * first ? Math.log : Number, inset = axis ? 10 : (width - left) / stops.length / 2;
  const across = (x) => left + inset + ((width - left - right - 2 * inset) * (scale(x) - scale(first))) / (scale(last) - scale(first) || 1);
  const up = (y) => height - bottom - ((height - top - bottom) * (y - ticks[0])) / (ticks.at(-1) - ticks[0]);
  const text = (x, y, anchor, words) => shape("text", { x, y, "text-anchor": anchor }, String(words));
  let taken = -Infinity;
  const stopTicks = stops.map(([x, words]) => {
    const room = axis ? words.length : Math.max(4, Math.floor(inset / 3.2));
    const short = words.length > room ? `${words.slice(0, room - 1)}…` : words, reach = 3.2 * short.length;
    if (across(x) - reach < taken) return null;
    taken = across(x) + reach + (axis ? 6 : 0);
    return text(across(x), height - bottom + 18, "middle", short);
  });
  const looks = lines.map(([row], place) => ({
    stroke: colourOf(row.family), "stroke-width": 2, fill: "none",
    "stroke-dasharray": DASHES[lines.slice(0, place).filter(([other]) => other.family === row.family).length % DASHES.length],
  }));
  const drawn = lines.map((line, place) =>
    shape("polyline", { ...looks[place], opacity: axis ? 1 : 0.35, points: line.map((row) => `${across(row.x)},${up(row.figure[0])}`).join(" ") }));
  const dots = lines.flat().sort((a, b) => a.leads - b.leads).map((row) => {
    const look = { cx: across(row.x), cy: up(row.figure[0]), stroke: colourOf(row.family), "stroke-width": 1.5 };
    return [
      row.leads && shape("circle", { ...look, r: 7.5, fill: "#fafafa", "fill-opacity": 0.7, class: "ring" }),
      shape("circle", { ...look, r: 3.5, fill: row.open ? "#fafafa" : look.stroke }, shape("title", {}, `${row.name}: ${row.text}`)),
    ];
  });
  const named = (line) => {
    const led = line.filter((row) => row.leads).map((row) => row.tick);
    const where = led.length > 4 ? `${led.length} of ${stops.length}` : led.join(", ");
    return led.length ? [make("b", {}, line[0].name), span("faint", ` leads at ${where}`)] : line[0].name;
  };
  return make("figure", {}, make("figcaption", {}, title),
    shape("svg", { width, height, role: "img", "aria-label": title },
      ticks.map((tick) => [
        shape("line", { x1: left, x2: width - right, y1: up(tick), y2: up(tick), stroke: "#e1e5ea" }),
        text(left - 6, up(tick) + 4, "end", tick),
      ]),
      stopTicks, text((left + width - right) / 2, height - 4, "middle", axis), drawn, dots),
    div("legend", lines.map((line, place) =>
      span("", shape("svg", { width: 24, height: 8 }, shape("line", { ...looks[place], x1: 0, x2: 24, y1: 4, y2: 4 })), named(line))),
    lines.length < every.length && span("faint", `${lines.length} of ${count(every.length)} settings: each method's best, and the leaders`)),
    div("faint", remark));
}

function drawCurves(curves, rows) {
  const byCondition = groupBy(rows, (row) => row.condition);
  const kept = curves.filter(({ stops }) => stops.filter(([, , condition]) => byCondition.has(condition)).length > 1);
  const shown = unfolded.has("curves") ? kept.slice(0, MOST_ROWS / 10) : kept.slice(0, MOST_PANELS);
  const room = $("curves").clientWidth + 24, columns = Math.max(1, Math.min(shown.length, Math.floor(room / 364)));
  show("curves", shown.map((curve) => panel(curve, byCondition, Math.min(760, Math.floor(room / columns) - 24))));
  show("key", shown.length > 0 && make("p", {}, "A ring marks the leader. ", rows.some((row) => row.open) && "Hollow points are unfinished. ",
    kept.length > MOST_PANELS && toggle("curves", unfolded.has("curves") ? "Fewer curves" : `${count(kept.length - shown.length)} more curves`)));
}

// ---- The table

function choiceLines(row, key, matches) {
  const [made, wanted] = row.choices, [first] = row.candidates;
  const open = row.open && first.text && !first.out ? `Choosing: ${first.name} leads with ${first.text} on validation rows. ` : "";
  const chosen = made ? `Chose ${row.chosen}${made < wanted ? `; ${wanted - made} of ${wanted} repeats without a choice` : ""}. ` : open;
  const candidates = row.candidates.filter((one) => !matches || matches(row, [one.config]));
  const isListed = unfolded.has(key) || candidates.length < row.candidates.length;
  return [
    div("choice faint", chosen, toggle(key, `${count(row.candidates.length)} settings`)),
    isListed ? [
      div("line candidate faint", div("", "Setting"), div("", row.tuned_on)),
      candidates.slice(0, MOST_ROWS).map((one) => div("line candidate", div("", one.name),
        div("", one.text, span(one.remark === "failed" ? "failed" : "faint", ` ${one.remark}`)))),
    ] : [],
  ];
}

function drawRows(table, rows, matches) {
  const floor = 10 * Math.floor(rows.reduce((least, row) => Math.min(least, Math.max(0, row.figure?.[1] ?? 90)), 90) / 10);
  const place = (value) => (Math.min(100, Math.max(floor, value)) - floor) / (100 - floor), lines = [];
  show("axis", [floor, (100 + floor) / 2, 100].map((tick) => span("", String(tick))));
  const groups = groupBy(rows, (row) => row.condition), folds = rows.length > FOLD_ABOVE && groups.size > 1;
  let drawn = 0, reached = 0;
  for (const [condition, rivals] of groups) {
    if (drawn >= MOST_ROWS) break;
    const name = table.conditions[condition], canFold = folds && rivals.length > FOLDED_ROWS + 1;
    const shown = rivals.sort(byFigure).slice(0, canFold && !unfolded.has(name) ? FOLDED_ROWS : MOST_ROWS);
    lines.push(div("condition", name));
    for (const row of shown) {
      const colour = colourOf(row.family), [mean, low, high] = (row.figure ?? []).map(place);
      const [choice, candidates] = row.candidates ? choiceLines(row, `${name} ${row.name}`, matches) : [];
      lines.push(
        div(`line row${row.leads ? " leader" : ""}${row.open ? " open" : ""}`,
          div("", span("name", row.name), row.badge && span("badge", row.badge)), bar(row.done, colour),
          div("", span(`figure${row.text === "failed" ? " failed" : ""}`, row.text), row.open && row.text && span("faint", " so far")),
          row.figure ? div("spread track range", mark(low, high, colour, "opacity:.3"), mark(mean, mean, colour, "width:10px;margin-left:-5px")) : div("spread"),
          choice),
        candidates);
    }
    if (canFold) lines.push(make("p", {}, toggle(name, unfolded.has(name) ? "Fewer" : `${count(rivals.length - shown.length)} more`)));
    drawn += shown.length;
    reached += canFold && !unfolded.has(name) ? rivals.length : shown.length;
  }
  const rest = rows.length - reached;
  show("rows", lines, (rest > 0 || !rows.length) && make("p", { class: "faint" }, rest ? `${count(rest)} more; filter to see them.` : "No row has all of these words."));
}

function drawFigures({ figures }) {
  drawFailures(figures?.failures ?? []);
  $("results").hidden = !figures?.tables;
  if (!figures?.tables) return;
  showOptions("metrics", figures.tables.map(({ title }) => [title, title]));
  const table = figures.tables.find(({ title }) => title === $("metrics").value);
  show("metric", table.title);
  show("warnings", figures.warnings.map((words) => make("p", {}, `Warning: ${words}`)));
  $("metric").hidden = figures.tables.length > 1;
  markLeaders(table.rows);
  const matches = filterOf(table, figures.terms), rows = table.rows.filter((row) => !matches || matches(row));
  drawCurves(table.curves, rows);
  drawRows(table, rows, matches);
  show("notes", [
    rows.some((row) => row.open && row.text) && "So far: of the samples scored, with repeats pooled and a 95% Wilson interval.",
    rows.some((row) => row.tied) && "Tied: a paired test cannot tell it from the best.",
    ...table.notes,
  ].filter(Boolean).map((words) => make("p", {}, words)));
}

// ---- Hearing from the scheduler

let drawnFigures;
function draw(always) {
  const run = runs.get($("runs").value);
  if (!run) return;
  drawState(run);
  if (always || run.figures !== drawnFigures) drawFigures(run);
  drawnFigures = run.figures;
}

function receive(text) {
  const known = runs.size;
  for (const run of JSON.parse(text)) {
    if (run.began !== runs.get(run.key)?.began) failureOrder = new Map();
    runs.set(run.key, { figures: runs.get(run.key)?.figures, ...run });
  }
  [heard, isReachable] = [performance.now(), true];
  showOptions("runs", [...runs.values()].sort((a, b) => b.began - a.began).map((run) => [run.key, run.title]));
  if (runs.size > known) $("runs").selectedIndex = 0;
  draw();
}

// Behind a proxy that passes no websockets, this becomes polling.
async function listen() {
  try {
    receive(await (await fetch("dasksub.json")).text());
  } catch {
    isReachable = false;
    draw();
    return setTimeout(listen, 3000);
  }
  const socket = new WebSocket(new URL("dasksub.ws", location.href.replace(/^http/, "ws")));
  socket.onmessage = ({ data }) => receive(data);
  socket.onclose = () => setTimeout(listen, 1000);
}

$("dasksub").onclick = ({ target }) => {
  const { key } = target.dataset;
  if (key === undefined) return;
  if (!unfolded.delete(key)) unfolded.add(key);
  draw(true);
};
$("filter").oninput = $("runs").onchange = $("metrics").onchange = window.onresize = () => draw(true);
$("dasksub").style.setProperty("--menu", `${document.querySelector(".navbar")?.offsetHeight ?? 0}px`);
setInterval(draw, 1000);
listen();
