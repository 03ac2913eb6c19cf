// An address is `#/SCREEN/ARGUMENT`.

export function route() {
  const [screen, argument = ""] = location.hash.slice(2).split("/");
  return { screen, argument: new URLSearchParams(`=${argument}`).get("") };
}

export const link = (screen, argument) =>
  `#/${screen}${argument ? `/${encodeURIComponent(argument)}` : ""}`;

export function go(screen, argument) {
  location.hash = link(screen, argument);
}
