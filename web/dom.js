// Small helpers for the page. Text only ever enters it as text nodes, never as markup.

const TOAST_MS = 7000;
const HOLD_MS = 600; // longer than a double tap, and than the wait for the status that shows what a press did
let toastTimer;

export const byId = (id) => document.getElementById(id);

export function element(tag, attributes, ...children) {
  const isSvg = ["g", "path", "circle", "text"].includes(tag);
  const node = isSvg ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

/** Leaves unchanged text alone, so that a screen reader does not repeat it. */
export function setText(id, text, tone) {
  const node = byId(id);
  if (node.textContent !== text) node.textContent = text;
  if (tone && node.dataset.tone !== tone) node.dataset.tone = tone;
}

/** Replaces only the nodes that differ, which keeps the reader's selection and focus on the others. */
export function setChildren(id, children) {
  updateChildren(byId(id), children);
}

function updateChildren(parent, children) {
  children.forEach((child, i) => {
    const old = parent.childNodes[i];
    if (!old) parent.append(child);
    else if (old.cloneNode().isEqualNode(child.cloneNode())) updateChildren(old, [...child.childNodes]);
    else old.replaceWith(child);
  });
  while (parent.childNodes.length > children.length) parent.lastChild.remove();
}

/** Holds the buttons of `group` until `work` is done, and a moment more. Unlike disabling, it leaves them the focus. */
export async function holdBriefly(group, work) {
  const buttons = group.matches("button") ? [group] : group.querySelectorAll("button");
  for (const button of buttons) button.ariaDisabled = "true";
  await Promise.allSettled([work]);
  await new Promise((resolve) => setTimeout(resolve, HOLD_MS));
  for (const button of buttons) button.ariaDisabled = null;
}

/** Runs `action` for a press, and shows that it is pending. Meanwhile, no button of `group` answers a second tap. */
export function pressOnce(group, button, action) {
  button.onclick = async (event) => {
    event.preventDefault();
    if (button.ariaDisabled) return;
    const work = action();
    if (!(work instanceof Promise)) return;
    button.ariaBusy = "true";
    await holdBriefly(group, work.finally(() => (button.ariaBusy = null)));
  };
}

/** The items of a <dl class="facts">, from {name: value}. */
export function facts(values) {
  const item = ([name, value]) => element("div", {}, element("dt", {}, name), element("dd", {}, value));
  return Object.entries(values).map(item);
}

export function toast(message) {
  byId("toast").textContent = message;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => setText("toast", ""), TOAST_MS);
}
