// A plugin for OpenCode and Kilo that asks the ACP client before each command. Their own requests
// for permission leave out subagents, and commands in which they see no program.

const waiting = new Map()
let unread = ""

function hear(data) {
  const lines = (unread + data.toString("latin1")).split("\n")
  unread = lines.pop()
  for (const line of lines) {
    const message = JSON.parse(Buffer.from(line, "latin1").toString())
    waiting.get(message.id)?.(message.result)
  }
}

function ask(command) {
  const id = crypto.randomUUID()
  const request = { jsonrpc: "2.0", id, method: "_orchestrata/permit", params: { command } }
  return new Promise((resolve) => {
    if (waiting.size === 0) process.stdin.on("data", hear)
    waiting.set(id, resolve)
    process.stdout.write(JSON.stringify(request) + "\n")
  })
}

export const guard = async (_, { offersShell }) => ({
  // The settings deny the shell, so that nothing runs unless this plugin has loaded.
  config: async (settings) => {
    if (offersShell) settings.permission.bash = "allow"
  },
  "tool.execute.before": async ({ tool }, { args }) => {
    if (tool !== "bash") return
    const { refusal } = await ask(args.command)
    if (refusal !== null) throw new Error(refusal)
  },
})
