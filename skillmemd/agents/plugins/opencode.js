const LIST = /<available_skills>([\s\S]*?)<\/available_skills>/;
const ENTRY = /[ \t]*<skill>\s*<name>(.*?)<\/name>[\s\S]*?<location>(.*?)<\/location>\s*<\/skill>\n?/g;
const ENTITIES = { amp: "&", lt: "<", gt: ">", quot: '"', "#39": "'" };

// Resolves to what skillmem says of the list of skills, or to null when it has no answer.
async function askAboutList(session_id, cwd) {
  try {
    const answer = JSON.parse(await callHook("listing_at_start", { session_id, cwd }));
    return Array.isArray(answer.blocked) ? answer : null;
  } catch {
    return null;
  }
}

// Blocked skills go. With `descriptions`, all but those and OpenCode's own keep only their name.
function rewriteList(entries, { descriptions, blocked }) {
  const [described, named] = [[], []];
  const kept = entries.replace(ENTRY, (entry, written, location) => {
    const name = written.replace(/&(amp|lt|gt|quot|#39);/g, (_, entity) => ENTITIES[entity]);
    if (blocked.includes(name)) return "";
    if (!descriptions || location.includes("built-in&gt;")) return entry;
    if (Object.hasOwn(descriptions, name)) described.push(`- ${written}: ${descriptions[name]}\n`);
    else named.push(written);
    return "";
  });
  const more = named.length ? `More skills, by name only: ${named.join(", ")}\n` : "";
  return `<available_skills>${kept}${described.join("")}${more}</available_skills>`;
}

export const Skillmem = async ({ directory: cwd }) => {
  // OpenCode fixes its list of skills now, long before the first message. So the project's set
  // is applied here, and the answer holds for every session of this process.
  const startup = `startup-${process.pid}-${Date.now()}`;
  const opening = await startSession(startup, cwd);
  const sessions = new Set([startup]);
  const briefed = new Set();
  // One answer for each session, or the model's cache of the request would be lost.
  const lists = new Map();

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
        if (!lists.has(sessionID)) lists.set(sessionID, await askAboutList(sessionID, cwd));
      }
      texts.push(await callHook("prompt", { session_id: sessionID, cwd, prompt }));
      const text = texts.filter(Boolean).join("\n\n");
      if (!text) return;
      // Parts are ordered by id, and ours belongs after the user's.
      const id = `${parts.at(-1)?.id ?? `prt_${message.id}`}s`;
      parts.push({ id, sessionID, messageID: message.id, type: "text", synthetic: true, text });
    },
    "experimental.chat.system.transform": async ({ sessionID }, { system }) => {
      const answer = lists.get(sessionID);
      if (!answer) return;
      system.forEach((text, place) => {
        system[place] = text.replace(LIST, (_, entries) => rewriteList(entries, answer));
      });
    },
    "command.execute.before": async ({ command, sessionID }) => {
      await callHook("command", { session_id: sessionID, cwd, command });
    },
    "tool.execute.before": async ({ tool, sessionID }, { args }) => {
      if (tool === "skill") {
        const answer = (await askAboutList(sessionID, cwd)) ?? lists.get(sessionID);
        if (answer?.blocked.includes(args?.name)) throw new Error("The user has blocked this skill.");
      }
      if (!CAPTURE) return;
      await callHook("before_tool", { session_id: sessionID, cwd, tool_name: tool, tool_input: args });
    },
    "tool.execute.after": async ({ tool, sessionID, args }, result) => {
      const matters = ["skill", "task"].includes(tool) || /skill\.md$/i.test(args?.filePath ?? "");
      if (!CAPTURE && !matters) return;
      const tool_response = CAPTURE ? (result?.output ?? result?.content) : "";
      const call = { tool_name: tool, tool_input: args, tool_response };
      const linked = await callHook("after_tool", { session_id: sessionID, cwd, ...call });
      if (linked && typeof result?.output === "string") result.output += `\n\n${linked}`;
    },
    event: async ({ event: { type, properties } }) => {
      const session_id = properties?.sessionID;
      if (type === "session.idle") await callHook("stop", { session_id, cwd });
      if (type === "session.compacted") briefed.delete(session_id);
    },
    dispose: async () => sessions.forEach(endSession),
  };
};
