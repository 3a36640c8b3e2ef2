// Gives pi the tools of sa-mcp, /sa and /workflow, and notifies a conversation when a run that it launched ends or asks.
// Written by `sa-mcp --install-pi`; see sa-delegation(7).
import { spawn } from "node:child_process";

const [program, ...options] = COMMAND;

export default function (pi) {
  let server;
  let lastId = 0;
  let triggerTurn;
  let sessionContext;
  const pending = new Map();
  const sendMessage = (message) => server?.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);

  const sendRequest = (method, params, signal, onUpdate) =>
    new Promise((resolve, reject) => {
      if (!server) throw new Error(`${program} has ended; /reload starts it again`);
      signal?.throwIfAborted();
      const id = ++lastId;
      pending.set(id, { resolve, reject, onUpdate });
      const { model, sessionManager } = sessionContext;
      const _meta = {
        progressToken: id,
        "sa/conversation": sessionManager.getSessionId(),
        "sa/model": model && `${model.provider}/${model.id}`,
      };
      sendMessage({ id, method, params: { ...params, _meta } });
      signal?.addEventListener("abort", () => {
        if (pending.delete(id)) sendMessage({ method: "notifications/cancelled", params: { requestId: id } });
        reject(new Error("Cancelled. Any runs continue."));
      });
    });

  const recordUsage = (runUsage) => {
    if (!runUsage) return;
    const { input, output, cache_read: cacheRead, cache_write: cacheWrite } = runUsage;
    const cost = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0, total: runUsage.cost ?? 0 };
    const totalTokens = input + output + cacheRead + cacheWrite;
    const usage = { input, output, cacheRead, cacheWrite, totalTokens, cost };
    pi.appendUsage({ kind: "subagent", provider: "sa", model: "subagents", usage });
  };

  const handleMessage = ({ id, method, params, result, error }) => {
    if (method === "notifications/progress") {
      pending.get(params.progressToken)?.onUpdate?.({ content: [{ type: "text", text: params.message }] });
    } else if (method === "notifications/sa/status") {
      sessionContext.ui.setStatus("sa", params.text || undefined);
    } else if (method === "notifications/sa/news") {
      recordUsage(params.usage);
      pi.sendMessage({ customType: "sa", content: params.text, display: true }, { triggerTurn });
    } else {
      error ? pending.get(id)?.reject(new Error(error.message)) : pending.get(id)?.resolve(result);
      pending.delete(id);
    }
  };

  const registerCommand = (name, description, handler) =>
    pi.registerCommand(name, {
      description,
      handler: (args, context) => handler(args.trim(), context).catch((error) => context.ui.notify(error.message, "error")),
    });

  const registerCommands = () => {
    registerCommand("sa", "List this conversation's subagents, and read, steer or stop one", async (_args, { ui }) => {
      const { columns = 80, rows = 24 } = process.stdout;
      const { title, runs } = await sendRequest("sa/command", { command: "list", columns, rows });
      if (!runs.length) return ui.notify(title);
      const label = await ui.select(title, runs.map((run) => run.label));
      const run = runs.find((run) => run.label === label);
      const actionName = run && (await ui.select(label, run.actions.map((action) => action.name)));
      const action = run?.actions.find(({ name }) => name === actionName);
      const message = action?.prompt && (await ui.input(action.prompt));
      if (!action || (action.prompt && !message)) return;

      const showProgress = ({ content }) => ui.notify(content[0].text);
      const params = { command: "act", run: run.id, action: action.name, message };
      ui.notify((await sendRequest("sa/command", params, undefined, showProgress)).text);
    });

    registerCommand("workflow", "Have the model do a task with a workflow of subagents", async (task, { ui }) => {
      if (!task) return ui.notify("Usage: /workflow TASK", "warning");
      const { text } = await sendRequest("sa/command", { command: "guide" });
      pi.sendMessage({ customType: "sa-guide", content: text, display: false }, { triggerTurn: false });
      pi.sendUserMessage(task, { deliverAs: "followUp" });
    });
  };

  // Each conversation has its own server. A fork has a different session id, so it owns none of the earlier runs.
  pi.on("session_start", async ({ reason }, context) => {
    const { cwd, hasUI, sessionManager } = (sessionContext = context);
    // `pi -p` would exit before the turn of a command, and the task of an agent that sa runs is never one.
    if (hasUI && !options.includes("--attached")) registerCommands();
    const env = { ...process.env, PI_SESSION_FILE: sessionManager.getSessionFile() ?? "" };
    const child = (server = spawn(program, options, { cwd, env, stdio: "pipe" }));
    let errorMessage = "";
    const handleExit = (error) => {
      if (server !== child) return;
      server = undefined;
      if (error?.code === "ENOENT") errorMessage = `${program} does not exist; run sa-mcp --install-pi again, or delete this file`;
      for (const { reject } of pending.values()) reject(new Error(errorMessage || `${program} has ended: ${error}`));
    };
    child.on("error", handleExit).on("close", handleExit);
    child.stdin.on("error", () => {});
    child.stderr.on("data", (text) => (errorMessage = String(text)));
    // Node's readline would also split a line at U+2028, which an answer may contain.
    let partialLine = "";
    child.stdout.setEncoding("utf8").on("data", (text) => {
      const lines = (partialLine + text).split("\n");
      partialLine = lines.pop();
      for (const line of lines) if (server === child) handleMessage(JSON.parse(line));
    });

    const clientInfo = { name: "pi", version: "1" };
    // `pi -p` exits after its turn, so its model must call `wait` instead of expecting a notification.
    const capabilities = hasUI ? { experimental: { "sa/wake": {} } } : {};
    // Pending notifications precede the response. A turn at startup would replace the prompt in pi's arguments.
    triggerTurn = reason !== "startup";
    await sendRequest("initialize", { protocolVersion: "2025-11-25", clientInfo, capabilities });
    triggerTurn = true;
    for (const { name, description, inputSchema } of (await sendRequest("tools/list")).tools) {
      pi.registerTool({
        name: `mcp__sa__${name}`,
        label: `sa ${name}`,
        description,
        parameters: inputSchema,
        async execute(_id, args, signal, onUpdate) {
          const result = await sendRequest("tools/call", { name, arguments: args }, signal, onUpdate);
          recordUsage(result._meta?.["sa/usage"]);
          return { content: result.content, isError: result.isError, details: {} };
        },
      });
    }
    sendMessage({ method: "notifications/initialized" });
  });

  pi.on("session_shutdown", (_event, { ui }) => {
    ui.setStatus("sa", undefined);
    server?.stdin.end();
    server = undefined;
  });
}
