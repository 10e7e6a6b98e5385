"use strict";
// Fetches this page again and changes only what differs, so that the reader
// keeps the scroll position, the focus, a selection and what was typed.
const period = 10000;
const offline = document.getElementById("offline");
const pause = document.querySelector("#pause input");
const edited = new WeakSet();
let isFetching = false;

const keyOf = (node) => node.id || node.dataset?.key;

function patch(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeType !== Node.ELEMENT_NODE) {
    old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.nodeName === "FORM" && (edited.has(old) || old.contains(document.activeElement))) return;
  for (const { name } of [...old.attributes]) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  patchChildren(old, fresh);
}

// A child with a key is found by it, wherever it has moved. The others go by position.
function patchChildren(old, fresh) {
  const wanted = new Set([...fresh.children].map(keyOf));
  const keyed = new Map();
  for (const child of [...old.children].filter(keyOf)) {
    if (wanted.has(keyOf(child))) keyed.set(keyOf(child), child);
    else child.remove();
  }
  let next = old.firstChild;
  for (const child of [...fresh.childNodes]) {
    const key = keyOf(child);
    const isAlike = next && !keyOf(next) && next.nodeName === child.nodeName;
    const match = key ? keyed.get(key) : isAlike ? next : undefined;
    keyed.delete(key);
    if (match && match === next) next = next.nextSibling;
    else old.insertBefore(match ?? child, next);
    if (match) patch(match, child);
  }
  while (next) {
    const extra = next;
    next = next.nextSibling;
    extra.remove();
  }
}

// Returns the rows in view and where they are, the one with the focus first.
function landmarks() {
  if (scrollY === 0) return [];
  const rows = [document.activeElement.closest("main tr"), ...document.querySelectorAll("main :is(form, tr[id], tr[data-key], li[id])")];
  return rows
    .filter(Boolean)
    .map((row) => ({ row, box: row.getBoundingClientRect() }))
    .filter(({ box }) => box.bottom > 0 && box.top < innerHeight);
}

function show(fresh) {
  const focused = document.activeElement;
  const marks = landmarks();
  for (const id of ["clock", "main"]) patch(document.getElementById(id), fresh.getElementById(id));
  document.title = fresh.title;
  if (focused !== document.activeElement && focused.isConnected) focused.focus({ preventScroll: true });
  const mark = marks.find(({ row }) => row.isConnected);
  if (mark) scrollBy(0, mark.row.getBoundingClientRect().top - mark.box.top);
}

async function refresh() {
  if (isFetching || pause.checked || document.hidden) return;
  isFetching = true;
  try {
    const reply = await fetch(location.href, { signal: AbortSignal.timeout(3 * period) });
    show(new DOMParser().parseFromString(await reply.text(), "text/html"));
    offline.hidden = true;
  } catch {
    offline.hidden = false; // No reply came, or a proxy's error page did.
  } finally {
    isFetching = false;
  }
}

document.getElementById("pause").hidden = false;
document.addEventListener("input", (event) => event.target.form && edited.add(event.target.form));
document.addEventListener("visibilitychange", refresh);
pause.addEventListener("change", refresh);
setInterval(refresh, period);
