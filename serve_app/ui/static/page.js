// What every screen shares: requests, notices, forms that keep what was typed, and the progress of a retraining.
// Users' texts only ever go into textContent.

export const $ = (selector, within = document) => within.querySelector(selector);
export const $$ = (selector, within = document) => [...within.querySelectorAll(selector)];

// Values that outlive a reload of this tab.
export const tab = {
  get: (key, otherwise) => JSON.parse(sessionStorage.getItem(key)) ?? otherwise,
  set: (key, value) => sessionStorage.setItem(key, JSON.stringify(value)),
  drop: (key) => sessionStorage.removeItem(key),
};
if (!tab.get("sitting")) tab.set("sitting", crypto.getRandomValues(new Uint32Array(1))[0].toString(36));

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

async function send(url, options) {
  const headers = { "X-Ensemble-Search": tab.get("sitting"), ...options.headers };
  const response = await fetch(url, { ...options, headers }).catch(() => {
    throw new Error("The server does not answer, so this may not be saved. Have it started again, then try once more.");
  });
  const reply = await response.json().catch(() => ({}));
  if (!response.ok) throw new Error(reply.error ?? `The server answered ${response.status}. Try again.`);
  return reply;
}

export const post = (url, body) =>
  send(url, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) });

// Show a line at the foot of the window. Its kind may be "failed" or "passing". With an edit, it offers to undo that.
export function notify(message, { edit, kind = "" } = {}) {
  const notice = $("#notice");
  notice.className = kind;
  for (const fading of notice.getAnimations()) fading.currentTime = 0;
  notice.hidden = !message;
  $("span", notice).textContent = message;
  $("form", notice).hidden = !edit;
  $("[name=edit]", notice).value = edit ?? "";
}

const draftKey = (field) => `draft ${location.pathname} ${field.dataset.draft} ${field.id}`;

function submit(form, button) {
  const data = new FormData(form, button);
  const url = button?.getAttribute("formaction") ?? form.getAttribute("action");
  if (data.has("token")) {
    const bytes = String.fromCharCode(...new TextEncoder().encode(data.get("token").trim()));
    return send("/progress", { headers: { Authorization: `Bearer ${bytes}` } });
  }
  const file = data.get("file");
  if (file) return send(`${url}?${new URLSearchParams({ name: file.name, several: data.has("several") })}`, { method: "PUT", body: file });
  const body = {};
  for (const [name, value] of data) {
    // A ticked box holds its text as JSON, since HTML would respell some characters.
    if (name === "ticked") (body.texts ??= []).push(JSON.parse(value));
    else if (name.endsWith("[]")) (body[name.slice(0, -2)] ??= []).push(value);
    else body[name] = value;
  }
  return post(url, body);
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (form.method !== "post") return;
  event.preventDefault();
  if (form.ariaBusy || (form.dataset.confirm && !confirm(form.dataset.confirm))) return;
  form.ariaBusy = "true";
  $(".error", form)?.remove();
  try {
    const reply = await submit(form, event.submitter);
    for (const field of $$("[data-draft]", form)) tab.drop(draftKey(field));
    tab.set("after", { ...reply, focus: document.activeElement.id });
    form.reset();
    if (reply.go) location.assign(reply.go);
    else location.reload();
  } catch (error) {
    form.append(element("p", { className: "error", role: "alert" }, error.message));
    form.ariaBusy = null;
  }
});

document.addEventListener("input", ({ target }) => {
  if ("draft" in target.dataset) tab.set(draftKey(target), target.value);
  if (target.dataset.filters) {
    const plain = (text) => text.toLowerCase().replaceAll("_", " ");
    for (const row of $$(target.dataset.filters)) row.hidden = !plain(row.textContent).includes(plain(target.value));
  }
  if (target.dataset.ticks) for (const box of $$(target.dataset.ticks)) box.checked = target.checked;
});

// The first screen always has an empty row for one more intent.
function growRows() {
  const last = $(".growing > :last-child");
  if (!last || !$("input", last).value) return;
  const row = last.cloneNode(true);
  for (const field of $$("input", row)) {
    field.id += "+";
    field.value = tab.get(draftKey(field), "");
  }
  last.after(row);
  growRows();
}

async function followRetraining() {
  const state = await send("/progress", {}).catch(() => ({ running: true, step: "The server does not answer" }));
  for (const bar of $$("[data-progress] progress")) {
    if (state.share == null) bar.removeAttribute("value");
    else bar.value = state.share;
  }
  for (const step of $$("[data-progress] .step")) step.textContent = state.step;
  if (state.running) return setTimeout(followRetraining, 1000);
  if ($("main [data-progress]")) return location.reload();
  $("nav [data-progress]").textContent = state.error ? "Training failed" : "New model ready";
}

for (const time of $$("time")) {
  time.textContent = new Date(time.dateTime).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
}
$("#dismiss").onclick = () => notify("");
for (const field of $$("[data-draft]")) field.value = tab.get(draftKey(field), field.value);
$("input[autofocus]")?.select(); // so that the next message replaces the one that was tried
growRows();
$(".growing")?.addEventListener("input", growRows);
if ($("[data-progress]")) followRetraining();

const after = tab.get("after", {});
tab.drop("after");
notify(after.message ?? "", after);
if (after.focus) document.getElementById(after.focus)?.focus();
