
import { execFile, spawnSync } from "node:child_process";

// The hook keeps its own, shorter deadline. This one is for a hook that cannot start.
const TIMEOUT_MS = 5000;
const [PROGRAM, ...ARGUMENTS] = HOOK;
const openSessions = new Map();

// Resolves to what the hook printed, and to "" on any failure: the agent must never notice.
function callHook(event, payload) {
  return new Promise((resolve) => {
    try {
      const input = JSON.stringify(payload);
      const child = execFile(PROGRAM, [...ARGUMENTS, event], { timeout: TIMEOUT_MS }, (error, out) =>
        resolve(error ? "" : out),
      );
      child.stdin.on("error", () => {});
      child.stdin.end(input);
    } catch {
      resolve("");
    }
  });
}

// Resolves to the text that opens the session, and asks for it once.
function startSession(session_id, cwd, source = "startup") {
  // Only while a session is open: a plugin may be loaded many times in one process.
  if (openSessions.size === 0) process.once("exit", endAllSessions);
  if (source !== "startup" || !openSessions.has(session_id)) {
    openSessions.set(session_id, callHook("session_start", { session_id, cwd, source }));
  }
  return openSessions.get(session_id);
}

// Synchronous, because nothing else runs while a process exits.
function endSession(session_id) {
  if (!openSessions.delete(session_id)) return;
  if (openSessions.size === 0) process.off("exit", endAllSessions);
  try {
    const input = JSON.stringify({ session_id });
    spawnSync(PROGRAM, [...ARGUMENTS, "session_end"], { input, timeout: TIMEOUT_MS });
  } catch {}
}

function endAllSessions() {
  [...openSessions.keys()].forEach(endSession);
}
