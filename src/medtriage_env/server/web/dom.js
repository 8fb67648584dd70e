// Building elements. A string always becomes a text node, never markup.

export const byId = (id) => document.getElementById(id);

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

/** `h("p.muted", {id: "x", onclick}, ...children)`. The attributes may be left out. */
export function h(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (key === "style") Object.assign(element.style, value);
    else if (value != null && value !== false) element.setAttribute(key, value === true ? "" : value);
  }
  element.append(...present(children));
  return element;
}

export function fill(element, ...children) {
  element.replaceChildren(...present(children));
}

export const button = (classes, onclick, ...children) =>
  h(`button.${classes}`, { type: "button", onclick }, ...children);

export const percent = (share) => `${100 * share}%`;

let ids = 0;
export const newId = () => `id-${++ids}`;

/** A row of buttons of which one is pressed. */
export function switcher(label, names, chosen, choose) {
  const press = (index) => buttons.forEach((each, at) => each.setAttribute("aria-pressed", at === index));
  const buttons = names.map((name, index) =>
    button("", () => { press(index); choose(index); }, name));
  press(chosen);
  return h("div.switcher", { role: "group", "aria-label": label }, buttons);
}

export function openSheet(title, ...children) {
  byId("sheet-title").textContent = title;
  fill(byId("sheet-body"), children);
  if (!byId("sheet").open) byId("sheet").showModal();
}

/** Where the browser keeps the clipboard from the page, the text is shown to be copied by hand. */
export async function copy(text, pressed) {
  try {
    await navigator.clipboard.writeText(text);
  } catch {
    const area = h("textarea", { readonly: true, rows: 6, "aria-label": "Text to copy" }, text);
    openSheet("Copy this", area);
    return area.select();
  }
  pressed.dataset.label ??= pressed.textContent;
  pressed.textContent = byId("news").textContent = "Copied";
  setTimeout(() => { pressed.textContent = pressed.dataset.label; }, 1500);
}
