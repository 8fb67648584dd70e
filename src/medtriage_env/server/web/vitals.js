// Vitals and laboratory values, marked where they are abnormal.

import { h } from "./dom.js";
import { capital } from "./words.js";

const VITALS = {
  heart_rate: { label: "HR", unit: "/min" },
  bp_systolic: { label: "BP", unit: "mmHg" },
  respiratory_rate: { label: "RR", unit: "/min" },
  temperature: { label: "T", shown: "Temp", unit: "°C" },
  spo2: { label: "SpO2", shown: "SpO₂", unit: "%" },
  gcs_score: { label: "GCS", unit: "/15" },
  pain_score: { label: "pain", shown: "Pain", unit: "/10" },
};
const NAMES = Object.fromEntries(Object.entries(VITALS).map(([name, { label }]) => [label, name]));
const IN_PROSE = new RegExp(`\\b(${Object.keys(NAMES).join("|")}) (\\d+(?:\\.\\d+)?)(?:/(\\d+)| °C|%)?`, "g");

/** The limits for a patient of this age, from the server's age bands. */
export const limitsAt = (bands, age) => bands.findLast((band) => band.from_age <= age)?.limits ?? {};

const side = (value, [low, high] = []) =>
  value == null ? "" : low != null && value < low ? "low" : high != null && value > high ? "high" : "";

const arrow = (which) =>
  which && h("span.arrow", { role: "img", "aria-label": which }, which === "high" ? "▲" : "▼");

function reading(name, vitals) {
  const value = vitals[name];
  if (name === "bp_systolic" && vitals.bp_diastolic != null) return `${value}/${vitals.bp_diastolic}`;
  return name === "temperature" ? value.toFixed(1) : String(value);
}

const span = ([low, high] = []) =>
  low === high ? low : low == null ? `≤ ${high}` : high == null ? `≥ ${low}` : `${low}–${high}`;

export function vitalTiles(vitals, limits) {
  return h("dl.vitals", Object.entries(VITALS).map(([name, { label, shown, unit }]) => {
    const taken = vitals[name] != null, which = side(vitals[name], limits[name]);
    return h(`div.${name}.${which && "abnormal"}`,
      h("dt", shown ?? label, h("span.unit", ` ${unit}`)),
      h("dd.reading", taken ? reading(name, vitals) : "–", arrow(which)),
      h("dd.limits", taken ? span(limits[name]) : "not taken"));
  }));
}

export function vitalLine(vitals, limits) {
  return h("p.vital-line", Object.entries(VITALS).map(([name, { label, shown }]) => {
    const which = side(vitals[name], limits[name]);
    return vitals[name] != null
      && h(`span.${which && "abnormal"}`, `${shown ?? label} `, h("b", reading(name, vitals)), arrow(which));
  }));
}

/** The vitals that a text gives. Of two readings, the later stands. */
export function vitalsIn(text) {
  const vitals = {};
  for (const [, label, value, under] of text.matchAll(IN_PROSE)) {
    vitals[NAMES[label]] = Number(value);
    if (label === "BP" && under) vitals.bp_diastolic = Number(under);
  }
  return vitals;
}

/** A text, with the abnormal vitals in it marked. */
export function marked(text, limits) {
  const parts = [];
  let from = 0;
  for (const { 0: whole, 1: label, 2: value, index } of text.matchAll(IN_PROSE)) {
    const which = side(Number(value), limits[NAMES[label]]);
    if (!which) continue;
    parts.push(text.slice(from, index), h("mark", whole, arrow(which)));
    from = index + whole.length;
  }
  return [...parts, text.slice(from)];
}

export function labTable(labs) {
  return h("ul.labs", labs.map(({ name, value, unit, reference_range: range, critical }) => {
    const which = side(value, /^(-?[\d.]+)-(-?[\d.]+)$/.exec(range)?.slice(1).map(Number));
    return h(`li.${which || critical ? "abnormal" : ""}`,
      h("span", /^.[A-Z]/.test(name) ? name : capital(name), critical && h("span.critical", " Critical")),
      h("b", value, arrow(which)),
      h("small", `${range.replace(/(\d)-/, "$1–")} ${unit}`));
  }));
}
