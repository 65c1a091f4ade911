// Tool events do not name the workspace.
const workspaces = new Map();

function toolCall({ toolName, params }, { sessionId }) {
  const cwd = workspaces.get(sessionId);
  return { session_id: sessionId, cwd, tool_name: toolName, tool_input: params };
}

export default {
  id: "skillmem",
  name: "skillmem",
  register(api) {
    api.on("before_prompt_build", async ({ prompt }, { sessionId, workspaceDir: cwd }) => {
      workspaces.set(sessionId, cwd);
      // Nothing that we add stays in the history, so the opening goes into every turn.
      const appendSystemContext = await startSession(sessionId, cwd);
      const prependContext = await callHook("prompt", { session_id: sessionId, cwd, prompt });
      return { appendSystemContext, prependContext };
    });
    if (CAPTURE) {
      api.on("before_tool_call", async (event, context) => {
        await callHook("before_tool", toolCall(event, context));
      });
    }
    api.on("after_tool_call", async (event, context) => {
      if (!CAPTURE && !/skill\.md/i.test(JSON.stringify(event.params ?? ""))) return;
      const outcome = { failed: Boolean(event.error), tool_response: CAPTURE ? event.result : "" };
      await callHook("after_tool", { ...toolCall(event, context), ...outcome });
    });
    api.on("agent_end", async (_, { sessionId, workspaceDir: cwd }) => {
      await callHook("stop", { session_id: sessionId, cwd });
    });
    api.on("session_end", ({ sessionId }) => {
      workspaces.delete(sessionId);
      endSession(sessionId);
    });
  },
};
