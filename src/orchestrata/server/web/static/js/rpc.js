// The one connection to the daemon. It comes back by itself, and goes on from the last event seen.

const UNAUTHORISED = 4401;
const [FIRST_RETRY_MS, LAST_RETRY_MS, PULSE_MS] = [100, 3000, 20_000];
const LOST =
  "The connection was lost before the answer came. Look at the task before you try again.";

/** Tells of each `event`, of the connection's `state`, that something `changed`, or that it was `refused`. */
export const daemon = new EventTarget();
const tell = (name, detail) => daemon.dispatchEvent(new CustomEvent(name, { detail }));

const calls = new Map();
let lastId = 0;
let lastSeq = null;
let retryMs = FIRST_RETRY_MS;
// Null unless it is open and subscribed.
let current = null;

const failure = (message, kind) => Object.assign(new Error(message), { kind });
const opened = () =>
  new Promise((resolve) => daemon.addEventListener("changed", resolve, { once: true }));

function call(socket, method, params, place) {
  return new Promise((resolve, reject) => {
    calls.set(++lastId, { resolve, reject });
    socket.send(
      JSON.stringify({ jsonrpc: "2.0", id: lastId, method, params: { ...params, place } }),
    );
  });
}

function receive({ id, params, result, error }) {
  for (const event of params?.events ?? []) {
    lastSeq = event.seq;
    tell("event", event);
  }
  const waiting = calls.get(id);
  calls.delete(id);
  if (error) waiting?.reject(failure(error.message, error.data.kind));
  else waiting?.resolve(result);
}

export function connect() {
  const address = `${location.origin.replace("http", "ws")}/rpc`;
  const socket = new WebSocket(address, [
    "orchestrata.v1",
    `orchestrata.token.${localStorage.token}`,
  ]);
  let isHeard = true;
  // A tunnel that breaks closes nothing, so a socket that stays silent when asked counts as lost.
  const pulse = setInterval(() => {
    if (!isHeard) return socket.onclose({});
    isHeard = false;
    if (current) call(socket, "project.list", {}).catch(() => {});
  }, PULSE_MS);

  socket.onopen = async () => {
    const subscribed = await call(socket, "events.subscribe", { after: lastSeq }).catch(() =>
      socket.close(),
    );
    if (!subscribed) return;
    [current, lastSeq, retryMs] = [socket, subscribed.after, FIRST_RETRY_MS];
    tell("state", "open");
    tell("changed");
  };
  socket.onmessage = ({ data }) => {
    isHeard = true;
    receive(JSON.parse(data));
  };
  socket.onclose = ({ code }) => {
    current = socket.onmessage = socket.onclose = null;
    clearInterval(pulse);
    socket.close();
    for (const { reject } of calls.values()) reject(failure(LOST, "lost"));
    calls.clear();
    if (code === UNAUTHORISED) return tell("refused");
    tell("state", "closed");
    setTimeout(connect, retryMs);
    retryMs = Math.min(2 * retryMs, LAST_RETRY_MS);
  };
}

/** For a method that changes nothing, and so can wait for the daemon, and be asked again. */
export async function read(method, params, place) {
  for (;;) {
    while (!current) await opened();
    try {
      return await call(current, method, params, place);
    } catch (error) {
      if (error.kind !== "lost") throw error;
    }
  }
}

/** For a method that changes something. It is sent now or never, and at most once. */
export async function send(method, params, place) {
  if (!current) throw failure("The daemon cannot be reached, so nothing was sent.", "lost");
  const result = await call(current, method, params, place);
  tell("changed");
  return result;
}
