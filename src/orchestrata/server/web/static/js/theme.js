// Light or dark: the system's choice, until the user makes one.

const root = document.documentElement;
const system = () => (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");

root.style.colorScheme = localStorage.theme ?? "";

export function switchTheme() {
  const other = (localStorage.theme ?? system()) === "dark" ? "light" : "dark";
  if (other === system()) localStorage.removeItem("theme");
  else localStorage.theme = other;
  root.style.colorScheme = localStorage.theme ?? "";
}
