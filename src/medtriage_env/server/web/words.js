// Names and numbers as a person reads them. A name that is not listed is spelled out.

const NAMES = new Map(Object.entries({
  esi_level: "ESI level", triage_level: "ESI level", triage_reason: "Reason", dose_mg: "Dose (mg)",
  drug_name: "Drug", icu: "ICU", iou: "Box overlap", label: "Diagnosis", first: "First diagnosis",
  heatmap_coordinates: "Box", coordinates: "Box", current_medications: "Medicines",
  medical_history: "Past history", discovered_symptoms: "Symptoms", symptoms: "Symptoms and signs",
  discovered_vitals: "Examination", urgency_level: "Urgency", lab_results: "Laboratory",
  bp_systolic: "Systolic BP", bp_diastolic: "Diastolic BP", spo2: "SpO₂", gcs_score: "GCS",
  pain_score: "Pain", eye: "Eye clinic", nurse: "Triage nurse", sequential: "Health post",
  tool_outputs: "Reports",
}));

export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const spelled = (name) => capital(String(name).replaceAll("_", " "));
export const title = (name) => NAMES.get(name) ?? spelled(name);
export const dollars = (amount) => `$${amount.toLocaleString("en-US")}`;
export const points = (score) => score.toFixed(2).replace("-", "−");

const ESI = ["Life-saving", "High risk", "2+ resources", "1 resource", "None"];
/** A few words under a choice. */
export const caption = (name, value) => (title(name) === "ESI level" ? ESI[value - 1] : "");

export function ageInWords(age) {
  const [count, unit] = age >= 2 ? [age, "year"]
    : age >= 1 / 12 ? [age * 12 + 0.01, "month"] : [Math.max(1, age * 365), "day"];
  return `${Math.floor(count)}-${unit}-old`;
}

export const isBox = (value) =>
  Array.isArray(value) && value.length === 2 && value.every((end) => Array.isArray(end) && end.length === 2);

export const boxInWords = (box) =>
  box?.flat().some(Boolean) ? box.map(([x, y]) => `(${x}, ${y})`).join(" to ") : "No lesion";

export function valueInWords(value) {
  if (isBox(value)) return boxInWords(value);
  if (Array.isArray(value)) return value.map(valueInWords).join("; ");
  if (value?.constructor === Object) {
    return Object.entries(value).map(([name, part]) => `${title(name)}: ${valueInWords(part)}`).join(", ");
  }
  if (typeof value === "boolean") return value ? "Yes" : "No";
  return String(value ?? "");
}

export const isEmpty = (value) =>
  value == null || value === "" || (typeof value === "object" && !Object.keys(value).length);
