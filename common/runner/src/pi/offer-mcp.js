// By default pi offers a server's tools only to its `codemode` scripts, which sa never grants.
// This offers them directly. pi knows no MCP tool but those that `--tools` lists.
export default function (pi) {
  pi.on("before_agent_start", async ({ systemPrompt }) => {
    await Promise.allSettled(pi.getPendingNamespaces().map(({ ready }) => ready));
    const served = pi.getAllTools().map(({ name }) => name).filter((name) => name.startsWith("mcp__"));
    pi.setActiveTools([...new Set([...pi.getActiveTools(), ...served])]);
    for (const server of SERVERS) {
      if (served.some((name) => name.startsWith(`mcp__${server.replaceAll("-", "_")}__`))) continue;
      console.error(`going without the MCP server ${server}, which is not available`);
    }
    return { systemPrompt }; // Or pi would add to it that they are not offered.
  });
}
