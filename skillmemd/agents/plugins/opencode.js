export const Skillmem = async ({ directory: cwd }) => {
  // OpenCode fixes its list of skills now, long before the first message. So the project's set
  // is applied here, and the answer holds for every session of this process.
  const startup = `startup-${process.pid}-${Date.now()}`;
  const opening = await startSession(startup, cwd);
  const sessions = new Set([startup]);
  const briefed = new Set();

  return {
    "chat.message": async ({ sessionID }, { message, parts }) => {
      const typed = parts.filter((part) => part.type === "text" && !part.synthetic);
      const prompt = typed.map((part) => part.text).join("\n");
      const texts = [];
      if (!briefed.has(sessionID)) {
        const source = sessions.has(sessionID) ? "compact" : "startup";
        briefed.add(sessionID);
        sessions.add(sessionID);
        const latest = await startSession(sessionID, cwd, source);
        texts.push(opening || latest);
      }
      texts.push(await callHook("prompt", { session_id: sessionID, cwd, prompt }));
      const text = texts.filter(Boolean).join("\n\n");
      if (!text) return;
      // Parts are ordered by id, and ours belongs after the user's.
      const id = `${parts.at(-1)?.id ?? `prt_${message.id}`}s`;
      parts.push({ id, sessionID, messageID: message.id, type: "text", synthetic: true, text });
    },
    "command.execute.before": async ({ command, sessionID }) => {
      await callHook("command", { session_id: sessionID, cwd, command });
    },
    "tool.execute.before": async ({ tool, sessionID }, { args }) => {
      if (!CAPTURE) return;
      await callHook("before_tool", { session_id: sessionID, cwd, tool_name: tool, tool_input: args });
    },
    "tool.execute.after": async ({ tool, sessionID, args }, result) => {
      if (!CAPTURE && tool !== "skill" && !/skill\.md$/i.test(args?.filePath ?? "")) return;
      const tool_response = CAPTURE ? (result?.output ?? result?.content) : "";
      const call = { tool_name: tool, tool_input: args, tool_response };
      await callHook("after_tool", { session_id: sessionID, cwd, ...call });
    },
    event: async ({ event: { type, properties } }) => {
      const session_id = properties?.sessionID;
      if (type === "session.idle") await callHook("stop", { session_id, cwd });
      if (type === "session.compacted") briefed.delete(session_id);
    },
    dispose: async () => sessions.forEach(endSession),
  };
};
