// Light or dark: the system's, until the button is pressed.

const KEY = "medtriage-theme";

export function themeButton(element) {
  const system = matchMedia("(prefers-color-scheme: dark)"), root = document.documentElement;
  const isDark = () => (root.dataset.theme ? root.dataset.theme === "dark" : system.matches);
  const label = () => { element.textContent = isDark() ? "Light" : "Dark"; };
  // In a frame, a browser may deny the page its storage.
  try { root.dataset.theme = localStorage.getItem(KEY) ?? ""; } catch {}
  element.onclick = () => {
    root.dataset.theme = isDark() ? "light" : "dark";
    label();
    try { localStorage.setItem(KEY, root.dataset.theme); } catch {}
  };
  system.onchange = label;
  label();
}
