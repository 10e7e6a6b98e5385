// Changes only what differs between the page and a fresh copy of it, so that the
// reader keeps the focus, a selection, what was typed and the place on the page.
const keyOf = (node) => node.id || node.dataset?.key;

function patch(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeType !== Node.ELEMENT_NODE) {
    old.nodeValue = fresh.nodeValue;
    return;
  }
  const chosen = old.selectedOptions?.[0];
  for (const { name } of [...old.attributes]) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  patchChildren(old, fresh);
  if (chosen) {
    if (!chosen.isConnected) old.append(chosen); // A choice stays, even if its last row has gone.
    chosen.selected = true;
  }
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

const landmarks = () => [...document.querySelectorAll("main :is(form, h2, h3, dl, tr[id], tr[data-key], li[id])")];

// Returns the most landmarks that have kept their order. The others have changed rank, or gone.
function inOldOrder(before) {
  const position = new Map(landmarks().map((mark, i) => [mark, i]));
  const longer = (a, b) => (b.length > a.length ? b : a);
  const runs = [];
  for (const mark of before.filter((mark) => position.has(mark))) {
    const earlier = runs.filter((run) => position.get(run.at(-1)) < position.get(mark));
    runs.push([...earlier.reduce(longer, []), mark]);
  }
  return runs.reduce(longer, []);
}

// Makes a change, and scrolls so that a landmark in view stays where it was. It follows none that has changed rank.
function keepingPlace(change) {
  const focused = document.activeElement;
  const boxes = new Map(landmarks().map((mark) => [mark, mark.getBoundingClientRect()]));
  const wasAtTop = scrollY === 0;
  change();
  if (focused !== document.activeElement && focused.isConnected) focused.focus({ preventScroll: true });
  const inView = inOldOrder([...boxes.keys()]).filter((mark) => boxes.get(mark).bottom > 0 && boxes.get(mark).top < innerHeight);
  const anchor = inView.find((mark) => mark.contains(focused)) ?? inView[0];
  if (anchor && !wasAtTop) scrollBy(0, anchor.getBoundingClientRect().top - boxes.get(anchor).top);
}
