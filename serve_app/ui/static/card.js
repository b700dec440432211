// The card on which messages get their label, in the inbox and on the Try screen.

import { Message, typeOf } from "./marking.js";
import { $, $$, element, notify, post, tab } from "./page.js";

const OUT_OF_SCOPE = "(out of scope)";
const MOST_OPTIONS = 5;
const MOST_REMEMBERED = 500_000; // characters, well within what a tab may store and a request may hold
const root = $("#card");
const queue = root.dataset.queue; // none on the Try screen
const [find, typeField] = [$("#find"), $("#type")];

let card = null;
let messages = [];
let options = [];
let active = 0; // the option that Enter takes
let chosen = new Set(); // where a message may have several intents
let selection = null;
let busy = false;

// What was done in this queue, the latest last. A step has its card's messages, those that it passed over, and any edit.
const steps = () => tab.get(`steps ${queue}`, []);
function keepSteps(all) {
  while (all.length > 1 && JSON.stringify(all).length > MOST_REMEMBERED) all.shift();
  tab.set(`steps ${queue}`, all);
}
const shown = () => card.messages.map(({ text, pick, times }) => [text, pick, times]);

function show(next) {
  card = next;
  root.hidden = !card;
  if (queue) showSitting();
  if (!card) return;
  messages = card.messages.map((each) => new Message(each));
  const likely = card.options.filter((each) => each.share >= 0.5).map((each) => each.intent);
  chosen = new Set((card.current.length ? card.current : likely).filter((each) => each !== OUT_OF_SCOPE));
  $("#why").textContent = queue ? caption(card.messages) : "";
  root.classList.toggle("group", messages.length > 1);
  $("#messages").replaceChildren(...messages.map(messageRow));
  $("#types").replaceChildren(...card.entity_types.map((type) => new Option(type)));
  $("#save").hidden = !card.several;
  find.value = "";
  showOptions();
  showEntities(null);
  if (queue && matchMedia("(hover: hover), (pointer: none)").matches) find.focus({ preventScroll: true });
}

function showSitting() {
  const given = steps().reduce((sum, step) => sum + step.given, 0);
  $("#given").textContent = given ? `${given} labelled in this sitting` : "";
  $("#empty").hidden = Boolean(card);
  $("#marking").hidden = !card;
  for (const button of $$(".undo")) button.disabled = !steps().length;
}

// It does not say which messages were drawn at random, so that all are labelled alike.
function caption([{ pick, times }, ...others]) {
  if (others.length) return `${others.length + 1} like messages`;
  if (pick === "correction") return "Is its label right?";
  return times > 1 ? `Users wrote this ${times.toLocaleString()} times` : "A user wrote";
}

function messageRow(message) {
  message.box = element("input", { type: "checkbox", checked: true, hidden: messages.length < 2 });
  message.box.ariaLabel = `Include: ${message.text}`;
  return element("li", {}, message.box, message.node);
}

// The best guesses or, once something is typed, the intents that match it, the likeliest first.
function matching(typed) {
  if (!typed) return card.options.filter((each, place) => place < MOST_OPTIONS || chosen.has(each.intent));
  const plain = (name) => name.normalize("NFKC").toLowerCase().replace(/[\s_./#-]+/g, " ").trim();
  const wanted = plain(typed);
  const fit = ({ intent }) => {
    const name = plain(intent);
    const hasAll = wanted.split(" ").every((word) => name.includes(word));
    return [name === wanted, ` ${name}`.includes(` ${wanted}`), hasAll].indexOf(true);
  };
  const found = card.options.filter((each) => fit(each) >= 0).sort((a, b) => fit(a) - fit(b));
  const exists = found.length && fit(found[0]) === 0;
  return [...found.slice(0, MOST_OPTIONS), ...(exists ? [] : [{ intent: typed, isNew: true }])];
}

function showOptions(place = 0) {
  const typed = find.value.trim();
  options = matching(typed);
  active = (place + options.length) % options.length;
  const buttons = options.map(({ intent, share, isNew, description }, at) => {
    const name = element("bdi", { className: "intent" }, intent === OUT_OF_SCOPE ? "Out of scope" : intent);
    const button = element("button", { type: "button", id: `option-${at}`, role: "option", tabIndex: -1 });
    const takesEnter = at === active && (typed || !card.several);
    button.ariaSelected = card.several && !typed ? chosen.has(intent) : at === active;
    button.onclick = () => choose(intent);
    button.append(element("kbd", {}, takesEnter ? "Enter" : typed || at > 8 ? "" : at + 1), name);
    if (isNew || card.current.includes(intent)) button.append(element("mark", {}, isNew ? "new intent" : "its label now"));
    button.append(element("small", { dir: "auto" }, description ?? ""));
    if (share >= 0.005) button.append(element("meter", { value: share, ariaLabel: "How likely" }));
    return button;
  });
  $("#options").replaceChildren(...buttons);
  find.setAttribute("aria-activedescendant", `option-${active}`);
}

function showEntities(selected) {
  selection = selected;
  $("#marker").hidden = !selected;
  if (selected) $("#marker bdi").textContent = selected.message.slice(selected.start, selected.end);
  const chip = (message, span) => {
    const words = element("bdi", {}, message.slice(span.start, span.end));
    const button = element("button", { type: "button", title: "Unmark" }, `${typeOf(span)}: `, words, " ✕");
    button.onclick = () => (message.unmark(span), showEntities(null), find.focus());
    return button;
  };
  $("#entities").replaceChildren(...messages.flatMap((each) => each.entities.map((span) => chip(each, span))));
}

function choose(intent) {
  if (!card.several || intent === OUT_OF_SCOPE) return label([intent]);
  if (!chosen.delete(intent)) chosen.add(intent);
  if (!card.options.some((each) => each.intent === intent)) card.options.push({ intent, isNew: true });
  find.value = "";
  showOptions();
}

// Run one action at a time, so that a second key never labels a message that has not been seen.
async function act(action) {
  if (busy) return;
  busy = root.ariaBusy = true;
  try {
    await action();
  } catch (error) {
    notify(error.message, { kind: "failed" });
  } finally {
    busy = root.ariaBusy = false;
  }
}

async function showNext(wishes) {
  const reply = await post("/inbox/next", { queue, passed: steps().flatMap((step) => step.passed), ...wishes });
  for (const [name, count] of Object.entries(reply.counts)) $(`#count-${name}`).textContent = count || "";
  show(reply.card);
}

const label = (intents) =>
  act(async () => {
    // Where a run has no entities, nobody has looked for any.
    const marks = ({ entities }) => (entities.length || card.entity_types.length ? entities : null);
    const rows = card.messages.map((each, at) => ({ ...each, entities: marks(messages[at]) }));
    const marked = rows.filter((_, at) => messages[at].box.checked);
    const { message, edit } = await post("/labels", { intents, marked });
    notify(message, queue ? { kind: "passing" } : { edit });
    if (!queue) return;
    const passed = messages.filter((each) => !each.box.checked).map((each) => each.text);
    keepSteps([...steps(), { edit, passed, given: marked.length, shown: shown() }]);
    await showNext();
  });

const skip = () =>
  act(async () => {
    keepSteps([...steps(), { passed: messages.map((each) => each.text), given: 0, shown: shown() }]);
    notify("");
    await showNext();
  });

const undo = () =>
  act(async () => {
    const step = steps().at(-1);
    if (!step) return;
    notify(step.edit ? (await post("/undo", { edit: step.edit })).message : "", { kind: "passing" });
    keepSteps(steps().slice(0, -1));
    await showNext({ again: step.shown });
  });

// Up and down move between the search box and the messages: to a group's boxes, or into the one text.
function moveAmongMessages(by) {
  const stops = [...messages.map((each) => (each.box.hidden ? each.node : each.box)), find];
  const at = stops.indexOf(document.activeElement);
  stops[(at < 0 ? stops.length - 1 : at) + by]?.focus();
}

function actionOf({ key, target }) {
  if (key === "Escape" && card) return () => ((find.value = ""), showOptions(), showEntities(null), find.focus());
  if (target.matches(".message")) return key === "Enter" && (() => (selection ? typeField : find).select());
  const inOtherField = target !== find && target.matches("textarea, input:not([type=checkbox])");
  if (inOtherField || (target.matches("a, button, summary") && ["Enter", " "].includes(key))) return null;
  if (!card) return key === "ArrowLeft" && undo;
  const typed = find.value.trim();
  if (key === "Enter") return () => (card.several && !typed ? label([...chosen]) : choose(options[active].intent));
  if (find.value) return { ArrowDown: () => showOptions(active + 1), ArrowUp: () => showOptions(active - 1) }[key];
  if (/^[1-9]$/.test(key)) return () => options[key - 1] && choose(options[key - 1].intent);
  if (/^\p{L}$/u.test(key)) find.focus(); // and the letter lands there
  return {
    0: () => choose(OUT_OF_SCOPE),
    ArrowRight: queue && skip,
    ArrowLeft: queue && undo,
    ArrowUp: () => moveAmongMessages(-1),
    ArrowDown: () => moveAmongMessages(1),
  }[key];
}

document.addEventListener("keydown", (event) => {
  // Safari ends a composition before it reports the key, which then has the code 229.
  if (event.isComposing || event.keyCode === 229 || event.ctrlKey || event.metaKey || event.altKey) return;
  const action = (queue || root.contains(event.target)) && actionOf(event);
  if (!action) return;
  event.preventDefault();
  if (!event.repeat) action();
});

document.addEventListener("selectionchange", () => {
  const message = messages.find((each) => each.node === document.activeElement);
  const span = message?.selected();
  if (message) showEntities(span && { message, ...span });
});

$("#marker").onsubmit = (event) => {
  event.preventDefault();
  selection.message.mark(selection, typeField.value.trim());
  showEntities(null);
  find.focus();
};
find.oninput = ({ isComposing }) => {
  // An input method, or a phone's keyboard, may type a digit without reporting its key.
  const key = find.value.normalize("NFKC");
  const isDigit = !isComposing && /^\d$/.test(key);
  if (isDigit) find.value = "";
  showOptions();
  if (isDigit) actionOf({ key, target: find })();
};
$("#outside").onclick = () => choose(OUT_OF_SCOPE);
$("#save").onclick = () => label([...chosen]);

if (queue) {
  $("#skip").onclick = skip;
  for (const button of $$(".undo")) button.onclick = undo;
  $("#again").onclick = () => act(() => (keepSteps(steps().map((step) => ({ ...step, passed: [] }))), showNext({ anew: true })));
  act(showNext).then(() => $("#waiting").remove());
} else {
  show(JSON.parse(root.dataset.card));
}
