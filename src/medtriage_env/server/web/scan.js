// The scan, and the box that is drawn on it by pointer, by arrow keys or by typed numbers.

import { button, h, percent, switcher } from "./dom.js";
import { boxInWords, isBox } from "./words.js";

const SMALLEST = 3;
const KEY_PIXELS = 5;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const EDGES = ["Left", "Top", "Right", "Bottom"];

const clamp = (value, least, most) => Math.min(most, Math.max(least, value));

/** The box of one episode: `[[x1, y1], [x2, y2]]`, or null for no lesion. */
export class Drawn {
  box = null;
  #outputs = [];

  set(box) {
    this.box = box;
    for (const output of this.#outputs) output.defaultValue = box ? boxInWords(box) : "None drawn: no lesion";
  }

  /** Its place in a form. */
  field(label) {
    const output = h("output", { "aria-live": "off" });
    this.#outputs.push(output);
    this.set(this.box);
    return { element: h("p.field.drawn", h("b", label), output), read: () => this.box ?? undefined };
  }
}

function boxIn(value) {
  if (isBox(value)) return value.flat().some(Boolean) ? value : null;
  return value?.constructor === Object ? Object.values(value).map(boxIn).find(Boolean) ?? null : null;
}

function place(outline, box, [width, height]) {
  outline.hidden = !box;
  if (!box) return outline;
  const [[x1, y1], [x2, y2]] = box;
  Object.assign(outline.style, {
    left: percent(Math.min(x1, x2) / width), width: percent(Math.abs(x2 - x1) / width),
    top: percent(Math.min(y1, y2) / height), height: percent(Math.abs(y2 - y1) / height),
  });
  return outline;
}

/** Let the box be drawn on `stage`. Gives the controls that go under it. */
function editor(stage, drawn, size) {
  const outline = h("div.box.given");
  const inputs = EDGES.map((_, index) => h("input", { type: "number", min: 0, max: size[index % 2] }));
  const draw = (box, typing) => {
    drawn.set(box);
    place(outline, box, size);
    if (!typing) inputs.forEach((input, index) => { input.value = box?.flat()[index] ?? ""; });
  };
  const inside = (point) => point.map((value, axis) => clamp(Math.round(value), 0, size[axis]));
  const pointAt = ({ clientX, clientY }) => {
    const { left, top, width, height } = stage.getBoundingClientRect();
    return inside([(clientX - left) / width * size[0], (clientY - top) / height * size[1]]);
  };
  let anchor = null;
  stage.onpointerdown = (event) => {
    if (event.button) return;
    anchor = pointAt(event);
    stage.setPointerCapture(event.pointerId);
  };
  stage.onpointermove = (event) => {
    if (!anchor) return;
    const point = pointAt(event);
    if (point.some((value, axis) => Math.abs(value - anchor[axis]) < SMALLEST)) return;
    draw([Math.min, Math.max].map((end) => point.map((value, axis) => end(value, anchor[axis]))));
  };
  stage.onlostpointercapture = () => { anchor = null; };
  stage.onkeydown = (event) => {
    if (["Delete", "Backspace"].includes(event.key)) return draw(null);
    const arrow = ARROWS[event.key];
    if (!arrow) return;
    event.preventDefault();
    if (!drawn.box) return draw([0.4, 0.6].map((share) => inside(size.map((length) => share * length))));
    const [near, far] = drawn.box;
    const shift = arrow.map((way, axis) => clamp(way * KEY_PIXELS,
      event.shiftKey ? near[axis] - far[axis] + SMALLEST : -near[axis], size[axis] - far[axis]));
    const moved = (corner) => corner.map((value, axis) => value + shift[axis]);
    draw([event.shiftKey ? near : moved(near), moved(far)]);
  };
  const oninput = () => {
    const [x1, y1, x2, y2] = inputs.map((input) => input.valueAsNumber);
    draw([x1, y1, x2, y2].some(Number.isNaN) ? null : [inside([x1, y1]), inside([x2, y2])], true);
  };
  Object.assign(stage, { tabIndex: 0, role: "application", ariaLabel: "Scan. Draw a box around the lesions." });
  stage.classList.add("drawable");
  stage.append(outline);
  draw(drawn.box);
  return h("div.edges", { oninput }, EDGES.map((edge, index) => h("label", edge, inputs[index])),
    button("", () => draw(null), "No lesion"));
}

function comparison(stage, steps, size) {
  const { action, observation: { result } } = steps.at(-1);
  const boxes = [["given", "Submitted", boxIn(action)], ["true", "True", boxIn(result.answer)]];
  stage.append(...boxes.map(([kind, name, box]) => place(h(`div.box.${kind}`, h("span", name)), box, size)));
  return h("ul.key", boxes.map(([kind, name, box]) => h(`li.${kind}`, h("b", `${name}: `), boxInWords(box))));
}

/** With `drawn`, a box can be drawn. At the end, the submitted box is shown beside the true one. */
export function scan(steps, drawn) {
  const images = [...new Set(steps.map(({ observation }) => observation.image).filter(Boolean))];
  if (!images.length) return h("div.scan", h("p.unbought", "No scan yet."));
  const { image_size: size, result } = steps.at(-1).observation;
  const image = h("img", { src: images.at(-1), alt: "The patient’s scan", draggable: "false" });
  const stage = h("div.stage", { style: { aspectRatio: size?.join(" / ") } }, image);
  const names = images.map((_, index) => `Image ${index + 1}`);
  return h("div.scan",
    h("div.viewer",
      size && drawn && h("p", h("b", "Drag one box around all the lesions."), " Arrow keys move it; with Shift, they resize it."),
      stage),
    h("div.under",
      images.length > 1 && switcher("Image", names, images.length - 1, (index) => { image.src = images[index]; }),
      size && (result ? comparison(stage, steps, size) : drawn && editor(stage, drawn, size))));
}
