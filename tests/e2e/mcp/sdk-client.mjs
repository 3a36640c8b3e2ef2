// Drives sa-mcp with the official SDK, which checks every message against the protocol's schemas.
import assert from "node:assert/strict";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { LATEST_PROTOCOL_VERSION } from "@modelcontextprotocol/sdk/types.js";

const client = new Client({ name: "test", version: "1" });
const transport = new StdioClientTransport({ command: "sa-mcp", env: process.env });
let version;
transport.setProtocolVersion = (agreed) => (version = agreed);
// A response to a cancelled request would arrive here, as would a malformed message.
const errors = [];
client.onerror = (error) => errors.push(error);
await client.connect(transport);
assert.equal(version, LATEST_PROTOCOL_VERSION);
await client.ping();

const { tools } = await client.listTools();
assert.deepEqual(
  tools.map((tool) => tool.name),
  ["launch", "wait", "status", "steer", "reply", "stop", "agents", "workflow"],
);
assert.ok(JSON.stringify(tools).length < 6000, "the definitions are in every prompt");

const call = (name, args, options) => client.callTool({ name, arguments: args }, undefined, options);
assert.match((await call("launch", { task: "::say hello" })).content[0].text, /hello$/);
assert.equal((await call("launch", { task: "x", agent: "nobody" })).isError, true);
await assert.rejects(call("nothing", {}), { code: -32602 });
await assert.rejects(client.listPrompts(), { code: -32601 });

const abort = new AbortController();
const options = { signal: abort.signal, onprogress: () => abort.abort() };
await assert.rejects(call("launch", { task: "::barrier busy ::say late", name: "kid" }, options));

// Progress comes at once and then every five seconds, so the fourth comes after the timeout.
const progress = [];
const onprogress = (report) => progress.push(report) === 4 && console.log("outlasted its timeout");
const result = await call("wait", { runs: ["kid"] }, { timeout: 14_000, resetTimeoutOnProgress: true, onprogress });
assert.match(result.content[0].text, /late$/);
assert.deepEqual(progress.slice(0, 4).map((report) => report.progress), [1, 2, 3, 4]);
assert.match(progress[3].message, /kid.*running/);

await client.close();
assert.deepEqual(errors, []);
console.log("all held");
