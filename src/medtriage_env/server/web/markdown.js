// The Markdown that tasks write their reward rules in: paragraphs, lists, tables, code, emphasis.

import { h } from "./dom.js";

const inline = (text) => text.split(/(`[^`]+`|\*\*[^*]+\*\*|\*[^*]+\*)/).map((part, index) => {
  if (index % 2 === 0) return part;
  if (part.startsWith("**")) return h("b", part.slice(2, -2));
  return h(part.startsWith("`") ? "code" : "i", part.slice(1, -1));
});

function table(lines) {
  const row = (line, tag) => h("tr", line.split("|").slice(1, -1).map((cell) => h(tag, inline(cell.trim()))));
  return h("table", h("thead", row(lines[0], "th")), h("tbody", lines.slice(2).map((line) => row(line, "td"))));
}

export const markdown = (text) => h("div.rules", text.trim().split(/\n{2,}/).map((block) => {
  if (block.startsWith("|")) return table(block.split("\n"));
  if (block.startsWith("- ")) return h("ul", block.split(/^- /m).slice(1).map((item) => h("li", inline(item))));
  return h("p", inline(block));
}));
