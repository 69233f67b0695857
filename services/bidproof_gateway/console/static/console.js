// Pages are rendered by the gateway. This keeps them live, keeps what is typed, and adds keys.

const REFRESH_MS = 2000;
const REFRESH_TIMEOUT_MS = 30_000;
const UNDO_MS = 4000;
const READING_MS = 10_000;
const FROM_SCRIPT = { "Bidproof-Refresh": "1" };
const TYPED_IN = "textarea, select, input:not([type=hidden], [type=file], [type=checkbox], [type=radio])";

const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const byId = (id) => document.getElementById(id);
const parse = async (response) =>
  new DOMParser().parseFromString(await response.text(), "text/html");
const problemIn = (page, response) =>
  page.getElementById("problem")?.textContent ?? `The gateway answered ${response.status}.`;
const csrfOf = (page) => page.querySelector("[name=csrf]")?.value;

function say(id, text, link = "") {
  const notice = byId(id);
  if (notice.firstElementChild.textContent !== text) notice.firstElementChild.textContent = text;
  if (link) notice.querySelector("a").href = link;
  notice.hidden = !text;
}

function showLocalTimes(root) {
  const style = { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit" };
  for (const time of all("time", root)) {
    time.textContent = new Date(time.dateTime).toLocaleString([], style);
  }
}

// What the tab keeps belongs to one user. It outlives a reload and a new login, but not the tab.

const user = document.body.dataset.user;

function claimTab() {
  const earlier = sessionStorage.getItem("user");
  if (earlier && earlier !== user) {
    sessionStorage.clear();
    all("form").forEach((form) => form.reset());
    say("news", `You are now signed in as ${user}. What ${earlier} typed in this tab is gone.`);
  }
  sessionStorage.setItem("user", user);
}

const draftFields = (form) => (form.dataset.draft ? all(TYPED_IN, form) : []);
const draftKey = (field) => `draft ${field.form.dataset.draft} ${field.name}`;
const forget = (keys) => keys.forEach((key) => sessionStorage.removeItem(key));

function restoreDraft(form) {
  for (const field of draftFields(form)) {
    const draft = sessionStorage.getItem(draftKey(field));
    if (draft === null) continue;
    field.value = draft;
    if (draft) field.closest("details")?.setAttribute("open", "");
  }
}

// Shows the draft of a form that is gone, because someone else decided first.
function showUnsent(card) {
  const prefix = `draft ${card.dataset.unsent} `;
  const isText = (key) => key.startsWith(prefix) && !/^value \d+$/.test(key.slice(prefix.length));
  const texts = Object.keys(sessionStorage).filter(isText).sort().map((key) => sessionStorage.getItem(key));
  card.querySelector("pre").textContent = texts.filter(Boolean).join("\n\n");
  card.hidden = !texts.some(Boolean);
}

// Live regions

const served = new Map(all("[data-live]").map((region) => [region.id, region.innerHTML]));
const identity = (control) =>
  control.matches(TYPED_IN)
    ? [control.form?.dataset.draft, control.name].join()
    : [control.tagName, control.getAttribute("href"), control.name, control.value, control.textContent].join();
let isPressing = false;

function staleness(page) {
  const differs = (id, name) => page.getElementById(id).getAttribute(name) !== byId(id).getAttribute(name);
  if (differs("entrypoint", "src")) return "the console was upgraded";
  if (!differs("main", "data-revision")) return "";
  const change = page.getElementById("main").dataset.change;
  return `this decision has changed${change ? `: ${change}` : ""}`;
}

// A region's elements, each by a name that holds while elements of other kinds come and go.
function named(region) {
  const counts = new Map();
  const name = (element) => {
    const kind = [element.tagName, element.id, element.getAttribute("class")].join();
    counts.set(kind, (counts.get(kind) ?? 0) + 1);
    return [kind, counts.get(kind)].join();
  };
  return new Map([region, ...all("*", region)].map((element) => [name(element), element]));
}

// Notes what is unfolded and how far things are scrolled, and returns what puts that back.
function placeIn(region) {
  const [x, y] = [scrollX, scrollY];
  const places = [...named(region)].map(([name, each]) => [name, each.open, each.scrollLeft, each.scrollTop]);
  return () => {
    const now = named(region);
    const kept = places.filter(([name]) => now.has(name));
    for (const [name, open] of kept) if (open !== undefined) now.get(name).open = open;
    for (const [name, , left, top] of kept) if (left || top) now.get(name).scrollTo(left, top);
    if (scrollX !== x || scrollY !== y) scrollTo(x, y);
  };
}

function update(region, fresh) {
  if (!fresh || fresh.innerHTML === served.get(region.id)) return;
  const selection = getSelection();
  const active = region.contains(document.activeElement) && document.activeElement;
  const focused = active && identity(active);
  const isTyping = active && active.matches(TYPED_IN);
  // If the field went from under a person's fingers, their next letters would act as keys.
  const losesField = isTyping && !all(TYPED_IN, fresh).some((field) => identity(field) === focused);
  if (isPressing || losesField || (!selection.isCollapsed && region.contains(selection.anchorNode))) return;
  served.set(region.id, fresh.innerHTML);
  const ticked = new Set(all("input:checked", region).map(identity));
  const [value, start, end] = isTyping ? [active.value, active.selectionStart, active.selectionEnd] : [];
  const putBack = placeIn(region);
  showLocalTimes(fresh);
  region.replaceChildren(...fresh.childNodes);
  [region, ...all("form", region)].forEach(restoreDraft);
  for (const control of all("a, button, input, select, textarea, summary, [tabindex]", region)) {
    if (ticked.has(identity(control))) control.checked = true;
    if (identity(control) !== focused) continue;
    control.focus({ preventScroll: true });
    if (isTyping) control.value = value;
    if (Number.isInteger(start)) control.setSelectionRange(start, end);
  }
  putBack();
}

async function fetchAgain() {
  const signal = AbortSignal.timeout(REFRESH_TIMEOUT_MS);
  const response = await fetch(location.href, { headers: FROM_SCRIPT, signal });
  return [response, await parse(response)];
}

// When a refusal that an outage caused may go: at once, if the page itself was out of reach.
let outageEndsAt = Infinity;

function sayStale(text) {
  say("stale", `This page is stale: ${text}`);
  if (outageEndsAt < Infinity) outageEndsAt = 0;
}

async function refresh() {
  try {
    const [response, page] = await fetchAgain();
    const now = page.body.dataset.user;
    if (now && now !== user) return go(location.href);
    if (!response.ok) return sayStale(problemIn(page, response));
    // The same person may have signed in again, in another tab.
    all("[name=csrf]").forEach((field) => (field.value = csrfOf(page)));
    if (Date.now() >= outageEndsAt) {
      refuse("");
      say("news", "The market answers again. What you last sent was not confirmed; sending it again is safe.");
    }
    const reason = staleness(page);
    say("stale", reason && `This page is stale: ${reason}. What you typed is kept when you reload.`);
    if (!reason) all("[data-live]").forEach((region) => update(region, page.getElementById(region.id)));
  } catch {
    sayStale("the gateway does not answer. It keeps trying.");
  }
}

async function keepLive() {
  if (!document.hidden && !isSending && !delivery) await refresh();
  setTimeout(keepLive, REFRESH_MS);
}

// A page that an outage kept from opening asks again, until it gets another answer.
async function awaitRecovery() {
  try {
    const [response, page] = await fetchAgain();
    if (response.status < 500) {
      const isSame = page.getElementById("problem")?.textContent === byId("problem").textContent;
      return isSame || go(response.url);
    }
  } catch {
    // The gateway itself is away.
  }
  setTimeout(awaitRecovery, REFRESH_MS);
}

// Forms are sent in the background, so that a refusal leaves the page as it is.

let isSending = false;
let isTurningPage = false;

function go(address) {
  isTurningPage = true;
  if (address === location.href) location.reload();
  else location.assign(address);
}

const targetOf = (form, button) =>
  button?.getAttribute("formaction") ?? form.getAttribute("action") ?? location.href;

// Shows a refusal beside the control that it is about, or else at the top. No text removes it.
function refuse(text, control = null) {
  outageEndsAt = Infinity;
  byId("field-refusal")?.remove();
  for (const earlier of all("[aria-errormessage=field-refusal]")) {
    for (const name of ["aria-invalid", "aria-errormessage"]) earlier.removeAttribute(name);
  }
  say("refusal", control ? "" : text);
  if (!control) return;
  const note = Object.assign(document.createElement("span"), { id: "field-refusal", textContent: text });
  note.setAttribute("role", "alert");
  const box = control.closest(".drop");
  if (box) box.after(note);
  else control.after(note);
  control.setAttribute("aria-invalid", "true");
  control.setAttribute("aria-errormessage", note.id);
  control.closest("details")?.setAttribute("open", "");
  control.focus();
}

function refuseForOutage(text) {
  refuse(text);
  outageEndsAt = Date.now() + READING_MS;
}

// A browser will not read a file that has changed since it was chosen.
async function changedFile(form) {
  for (const control of all("input[type=file]", form)) {
    try {
      for (const file of control.files) await file.slice(0, 1).arrayBuffer();
    } catch {
      return control;
    }
  }
}

// After a message, the person goes on where they were. What they typed meanwhile stays.
async function stay(form, sent) {
  for (const field of draftFields(form)) {
    const text = sent.get(field.name);
    if (field.value.startsWith(text)) field.value = field.value.slice(text.length);
    if (field.value) sessionStorage.setItem(draftKey(field), field.value);
  }
  // The same words again are then a new message.
  if (form.elements.nonce) form.elements.nonce.value = crypto.getRandomValues(new Uint32Array(4)).join("");
  await refresh();
}

async function post(form, button) {
  const [body, drafts] = [new FormData(form, button), draftFields(form).map(draftKey)];
  const response = await fetch(targetOf(form, button), { method: "POST", body, headers: FROM_SCRIPT });
  if (response.redirected) {
    forget(drafts);
    return form.dataset.stay ? stay(form, body) : go(response.url);
  }
  const page = await parse(response);
  if (response.status >= 500) return refuseForOutage(problemIn(page, response));
  const name = page.getElementById("problem")?.dataset.field;
  const control = name && [...form.elements].find((each) => each.name === name && each.type !== "hidden");
  refuse(problemIn(page, response), control);
}

function setBusy(form, isBusy) {
  isSending = isBusy;
  if (isBusy) form.setAttribute("aria-busy", "true");
  else form.removeAttribute("aria-busy");
}

async function send(form, button) {
  setBusy(form, true);
  isTurningPage = false;
  refuse("");
  say("news", "");
  if (form.dataset.stay) byId(form.dataset.stay)?.focus({ preventScroll: true });
  try {
    const changed = await changedFile(form);
    if (changed) {
      changed.value = "";
      refuse("This file has changed since you chose it. Choose it again.", changed);
    } else if (await deliverHeld(Infinity)) {
      // A form must not overtake the acts before it, nor hide that one of them was refused.
      await post(form, button);
    }
  } catch {
    refuseForOutage("The gateway did not answer. Sending this again is safe.");
  }
  if (!isTurningPage) setBusy(form, false);
}

// What one key does is held in the tab for a few seconds, so that it can be undone.
// Meanwhile the person goes on to the form's `data-onward`, which leaves out what is held.

const held = () => JSON.parse(sessionStorage.getItem("held") ?? "[]");
const isHere = (act) => act.page === location.href || all("form").some((form) => act.subject && form.dataset.subject === act.subject);
let delivery = null;

function keepHeld(acts) {
  sessionStorage.setItem("held", JSON.stringify(acts));
  say("undo", acts.length ? `About to send: ${acts.at(-1).label}` : "");
}

async function hold(button) {
  const form = button.form;
  if (isSending || held().some(isHere) || !form.reportValidity()) return;
  const { subject, onward, about } = form.dataset;
  const words = button.cloneNode(true);
  words.querySelector("kbd")?.remove();
  const act = {
    label: [words.textContent.trim().slice(0, 80), about].filter(Boolean).join(" · "),
    subject,
    page: location.href,
    target: targetOf(form, button),
    fields: [...new FormData(form, button)],
    drafts: draftFields(form).map(draftKey),
    dueAt: Date.now() + UNDO_MS,
  };
  keepHeld([...held(), act]);
  if (!onward) return;
  setBusy(form, true);
  await delivery;
  const next = new URL(onward, location.href);
  for (const each of held()) if (each.subject) next.searchParams.append("held", each.subject);
  // A browser's own error page would neither send what is held, nor warn of it.
  const answer = await fetch(next, { headers: FROM_SCRIPT }).catch(() => null);
  if (answer && answer.status < 500) go(next.href);
  else setBusy(form, false);
}

function undo() {
  const acts = held();
  if (!acts.length || (delivery && acts.length === 1)) return;
  const act = acts.pop();
  keepHeld(acts);
  if (act.wasSent) {
    const text = `This was sent before you took it back, and may have been done: ${act.label}`;
    sessionStorage.setItem("lost", JSON.stringify([...lost(), [text, act.page]]));
    showLost();
  }
  if (!isHere(act) || isTurningPage) Promise.resolve(delivery).then(() => go(act.page));
}

function request(act, options) {
  const body = new FormData();
  for (const [name, value] of act.fields) body.append(name, name === "csrf" ? csrfOf(document) : value);
  if (act.wasSent) body.append("resent", "1");
  return fetch(act.target, { method: "POST", body, headers: FROM_SCRIPT, ...options });
}

// Returns whether the act was carried out. After an outage it stays held, and is sent again.
async function deliver(act) {
  const leadsOn = isHere(act) && !isSending;
  keepHeld([{ ...act, wasSent: true }, ...held().slice(1)]);
  const response = await request(act, { redirect: leadsOn ? "follow" : "manual" }).catch(() => null);
  if (!response || response.status >= 500 || response.status === 401) {
    keepHeld(held().map((each) => ({ ...each, dueAt: Math.max(each.dueAt, Date.now() + REFRESH_MS) })));
    say("undo", `Not confirmed yet, so keep this tab open: ${act.label}`);
    return false;
  }
  const isDone = response.redirected || response.type === "opaqueredirect";
  if (isDone) forget(act.drafts);
  else {
    const text = `Not done: ${act.label}. ${problemIn(await parse(response), response)}`;
    sessionStorage.setItem("lost", JSON.stringify([...lost(), [text, act.page]]));
    showLost();
  }
  keepHeld(held().slice(1));
  if (isDone && leadsOn) go(response.url);
  return isDone;
}

async function deliverHeld(dueBy) {
  while (delivery) await delivery;
  const deliverDue = async () => {
    for (let act; (act = held()[0]) && act.dueAt <= dueBy; ) if (!(await deliver(act))) return false;
    return true;
  };
  return await (delivery = deliverDue().finally(() => (delivery = null)));
}

// A held act that was refused is told on every page, until the person has looked at it.
const lost = () => JSON.parse(sessionStorage.getItem("lost") ?? "[]");
const showLost = () => say("lost", ...(lost()[0] ?? [""]));

function dismissLost() {
  sessionStorage.setItem("lost", JSON.stringify(lost().slice(1)));
  showLost();
}

function watchHeld() {
  if (!isSending && !delivery && held()[0]?.dueAt <= Date.now()) deliverHeld(Date.now());
}

// The tab may be closing. If it is not, the next page sends these again and learns what came of them.
function sendBeforeLeaving() {
  if (isTurningPage) return;
  for (const act of held()) request(act, { keepalive: true, redirect: "manual" }).catch(() => null);
  keepHeld(held().map((act) => ({ ...act, dueAt: 0, wasSent: true })));
}

// Keys

function moveAmongRows(step) {
  const rows = all("[data-row]");
  const here = rows.findIndex((row) => row.closest("tr").contains(document.activeElement));
  rows[Math.max(0, Math.min(rows.length - 1, here + step))]?.focus();
}

function onKey(event) {
  const isTyping = event.target.matches("textarea, select, input:not([type=checkbox])");
  if (isTyping && event.key === "Escape") return event.target.blur();
  // In a form of several parts, a plain Enter would press the first part's button.
  const sends = event.ctrlKey || event.metaKey || event.target.matches("[data-entry] input");
  if (isTyping && event.key === "Enter" && sends) {
    event.preventDefault();
    return event.target.closest("[data-entry]")?.querySelector("button")?.click();
  }
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "Enter" && event.target.matches("a, button, summary, input")) return;
  if (event.key === "j" || event.key === "k") return moveAmongRows(event.key === "j" ? 1 : -1);
  if (event.key === "x") return event.target.closest("tr")?.querySelector("input")?.click();
  const target = all("[data-key]").find((each) => each.dataset.key === event.key && !each.closest("[hidden]"));
  // A key held down must not settle the decisions that follow.
  if (!target || event.repeat) return;
  event.preventDefault();
  target.closest("details")?.setAttribute("open", "");
  if (target.matches("input, textarea, select")) target.focus();
  else if (target.form?.getAttribute("method") === "post") hold(target);
  else target.click();
}

function onInput({ target }) {
  if (target.matches("[aria-errormessage=field-refusal]")) refuse("");
  if (target.matches("[data-all]")) {
    all("input[type=checkbox]", target.form).forEach((box) => (box.checked = target.checked));
  } else if (target.form && draftFields(target.form).includes(target)) {
    sessionStorage.setItem(draftKey(target), target.value);
  }
}

function onClick({ target, ctrlKey, metaKey, shiftKey }) {
  if (target.closest("#undo-last")) undo();
  if (target.closest("#send-now")) deliverHeld(Infinity);
  if (target.closest("#lost :is(a, button)")) dismissLost();
  if (target.closest("a[data-key], .side a") && !(ctrlKey || metaKey || shiftKey)) isTurningPage = true;
}

function onSubmit(event) {
  const form = event.target;
  if (form.getAttribute("method") !== "post") return;
  event.preventDefault();
  const isHeld = form.dataset.subject && held().some(isHere);
  if (!isSending && !isHeld) send(form, event.submitter);
}

addEventListener("pageshow", (event) => event.persisted && location.reload());
showLocalTimes(document);
if (user) {
  claimTab();
  addEventListener("keydown", onKey);
  addEventListener("input", onInput);
  addEventListener("click", onClick);
  addEventListener("submit", onSubmit);
  addEventListener("pagehide", sendBeforeLeaving);
  addEventListener("pointerdown", () => (isPressing = true));
  for (const type of ["pointerup", "pointercancel"]) addEventListener(type, () => (isPressing = false));
  all("form").forEach(restoreDraft);
  all("[data-unsent]").forEach(showUnsent);
  keepHeld(held());
  showLost();
  watchHeld();
  setInterval(watchHeld, 200);
}
if (byId("problem")) setTimeout(awaitRecovery, REFRESH_MS);
else if (user) setTimeout(keepLive, REFRESH_MS);
