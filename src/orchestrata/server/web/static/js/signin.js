// Trading the ticket in the address for a token, which is kept for this origin only.

const session = (method, headers) =>
  fetch("/session", {
    method,
    headers: { ...headers, Authorization: `Bearer ${localStorage.token ?? ""}` },
  });

export async function signIn() {
  const ticket = location.hash.match(/^#ticket=(\w+)/)?.[1];
  if (ticket) {
    history.replaceState(null, "", "/");
    const reply = await session("POST", { Ticket: ticket });
    if (!reply.ok) throw new Error(await reply.text());
    const { token, session: from } = await reply.json();
    localStorage.token = token;
    if (from) Object.assign(localStorage, { project: from.project_root, session: from.id });
  }
  if (!localStorage.token) throw new Error("");
}

export async function signOut() {
  await session("DELETE");
  localStorage.removeItem("token");
}

// A new address in a tab that is open changes only the fragment.
addEventListener("hashchange", () => location.hash.startsWith("#ticket=") && location.reload());
