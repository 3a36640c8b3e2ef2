// Confines pi's file tools to the paths of the run's sandbox, and runs its commands in that sandbox.
import { lstatSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join, resolve } from "node:path";

const { writablePaths, readablePaths, hiddenPaths, shellPath } = SETTINGS;
const READING_TOOLS = ["read", "grep", "find", "ls"];
const WRITING_TOOLS = ["edit", "write"];

const quoteForShell = (text) => `'${text.replaceAll("'", "'\\''")}'`;

// The longest of the paths that contain `path` decides. Returns -1 if there is none.
const getEnclosingLength = (paths, path) =>
  Math.max(-1, ...paths.filter((root) => `${path}/`.startsWith(join(root, "/"))).map((root) => root.length));

const isGranted = (paths, path) => getEnclosingLength(paths, path) >= Math.max(0, getEnclosingLength(hiddenPaths, path));

// Resolves the part of `path` that exists. Throws at a dangling symlink, whose target could be anywhere.
const resolveLinks = (path) =>
  lstatSync(path, { throwIfNoEntry: false }) ? realpathSync(path) : join(resolveLinks(dirname(path)), basename(path));

export default function (pi) {
  // The files in which pi has saved the whole output of a command.
  const outputPaths = [];
  pi.on("tool_result", ({ details }) => {
    if (details?.fullOutputPath) outputPaths.push(resolveLinks(details.fullOutputPath));
  });

  pi.on("tool_call", ({ toolName, input }, { cwd }) => {
    if (toolName === "bash" && shellPath) {
      input.command = `exec ${quoteForShell(shellPath)} -c -- ${quoteForShell(input.command)}`;
    }
    const isWrite = WRITING_TOOLS.includes(toolName);
    if (!isWrite && !READING_TOOLS.includes(toolName)) return;

    const requestedPath = input.path || ".";
    const path = resolveLinks(resolve(cwd, requestedPath.replace(/^~(?=$|\/)/, homedir)));
    if (!isGranted(isWrite ? writablePaths : [...writablePaths, ...readablePaths, ...outputPaths], path)) {
      const option = isWrite ? "--add-dir" : "--allow-read";
      return { block: true, reason: `the sandbox denies ${requestedPath}; only the user can allow it, with ${option}` };
    }
    if (isWrite && path.toLowerCase().split("/").includes(".git")) {
      return { block: true, reason: `cannot write ${requestedPath}: this tool does not modify files in .git` };
    }

    // pi has its own rules for other characters, and tries other spellings of a path that does not exist.
    if (/^[\w./-]+$/.test(requestedPath)) return;
    if (toolName !== "write" && !lstatSync(path, { throwIfNoEntry: false })) {
      return { block: true, reason: `${requestedPath} does not exist` };
    }
    input.path = path;
  });
}
