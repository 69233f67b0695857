// Pages are rendered by the gateway. This keeps them live, keeps what is typed, and adds keys.

const REFRESH_MS = 2000;
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const parse = async (response) =>
  new DOMParser().parseFromString(await response.text(), "text/html");
const problemIn = (page, response) =>
  page.getElementById("problem")?.textContent ?? `The gateway answered ${response.status}.`;

function say(id, text) {
  const notice = document.getElementById(id);
  if (notice.firstElementChild.textContent !== text) notice.firstElementChild.textContent = text;
  notice.hidden = !text;
}

function showLocalTimes(root) {
  const style = { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit" };
  for (const time of all("time", root)) {
    time.textContent = new Date(time.dateTime).toLocaleString([], style);
  }
}

// Live regions

const served = new Map(all("[data-live]").map((region) => [region.id, region.innerHTML]));
const identity = (control) =>
  [control.tagName, control.getAttribute("href"), control.name, control.value, control.textContent].join();
let isPressing = false;

function staleness(page) {
  const differs = (id, name) =>
    page.getElementById(id).getAttribute(name) !== document.getElementById(id).getAttribute(name);
  if (differs("entrypoint", "src")) return "the console was upgraded";
  return differs("main", "data-revision") ? "this decision has changed" : "";
}

function update(region, fresh) {
  const selection = getSelection();
  const isInUse = isPressing || (!selection.isCollapsed && region.contains(selection.anchorNode));
  if (!fresh || isInUse || fresh.innerHTML === served.get(region.id)) return;
  served.set(region.id, fresh.innerHTML);
  const focused = region.contains(document.activeElement) && identity(document.activeElement);
  const ticked = new Set(all("input:checked", region).map(identity));
  showLocalTimes(fresh);
  region.replaceChildren(...fresh.childNodes);
  for (const control of all("a, button, input, [tabindex]", region)) {
    if (ticked.has(identity(control))) control.checked = true;
    if (identity(control) === focused) control.focus({ preventScroll: true });
  }
}

async function refresh() {
  try {
    const response = await fetch(location.href, { headers: { "Bidproof-Refresh": "1" } });
    const page = await parse(response);
    if (!response.ok) return say("stale", `This page is stale: ${problemIn(page, response)}`);
    const reason = staleness(page);
    say("stale", reason && `This page is stale: ${reason}. What you typed is kept when you reload.`);
    if (!reason) all("[data-live]").forEach((region) => update(region, page.getElementById(region.id)));
  } catch {
    say("stale", "This page is stale: the gateway does not answer. It keeps trying.");
  }
}

async function keepLive() {
  if (!document.hidden && !isSending) await refresh();
  setTimeout(keepLive, REFRESH_MS);
}

// Drafts outlive a reload, a refusal and a new login, but not the tab.

const draftFields = (form) =>
  all("textarea, select, input:not([type=hidden], [type=file], [type=checkbox])", form);
const draftKey = (field) => `draft ${field.form.dataset.draft} ${field.name}`;

function restoreDraft(form) {
  for (const field of draftFields(form)) {
    const draft = sessionStorage.getItem(draftKey(field));
    if (draft === null) continue;
    field.value = draft;
    if (draft) field.closest("details")?.setAttribute("open", "");
  }
}

// Forms are sent in the background, so that a refusal leaves the page as it is.

let isSending = false;

async function send(form, button) {
  isSending = true;
  form.setAttribute("aria-busy", "true");
  try {
    const target = button?.getAttribute("formaction") ?? form.getAttribute("action") ?? location.href;
    const response = await fetch(target, {
      method: "POST",
      body: new FormData(form, button),
      headers: { "Bidproof-Refresh": "1" },
    });
    if (response.redirected) {
      draftFields(form).forEach((field) => sessionStorage.removeItem(draftKey(field)));
      return location.assign(response.url);
    }
    say("refusal", problemIn(await parse(response), response));
  } catch {
    say("refusal", "The gateway did not answer. Sending this again is safe.");
  }
  isSending = false;
  form.removeAttribute("aria-busy");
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
    return event.target.closest("[data-entry]")?.querySelector("button").click();
  }
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "j" || event.key === "k") return moveAmongRows(event.key === "j" ? 1 : -1);
  if (event.key === "x") return event.target.closest("tr")?.querySelector("input")?.click();
  const target = all("[data-key]").find((control) => control.dataset.key === event.key);
  // A key held down must not settle the decisions that follow.
  if (!target || event.repeat) return;
  event.preventDefault();
  target.closest("details")?.setAttribute("open", "");
  if (target.matches("input, textarea, select")) target.focus();
  else target.click();
}

addEventListener("keydown", onKey);
addEventListener("pointerdown", () => (isPressing = true));
for (const type of ["pointerup", "pointercancel"]) addEventListener(type, () => (isPressing = false));
addEventListener("pageshow", (event) => event.persisted && location.reload());
addEventListener("input", ({ target }) => {
  if (target.matches("[data-all]")) {
    all("input[type=checkbox]", target.form).forEach((box) => (box.checked = target.checked));
  } else if (target.form?.dataset.draft && draftFields(target.form).includes(target)) {
    sessionStorage.setItem(draftKey(target), target.value);
  }
});
addEventListener("submit", (event) => {
  if (event.target.getAttribute("method") !== "post") return;
  event.preventDefault();
  if (!isSending) send(event.target, event.submitter);
});

all("form[data-draft]").forEach(restoreDraft);
showLocalTimes(document);
if (!document.body.matches(".alone")) setTimeout(keepLive, REFRESH_MS);
