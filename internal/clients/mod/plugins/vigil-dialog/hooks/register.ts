// A mod's dialog is a call of the tool AskUserQuestion, which any hook can answer, and which its own plugin does not hear.
// This plugin keeps VIGIL's dialogs from the hooks below it, which an agent may have written, and takes them away.
import type { On } from "claude-code";

const asker = "vigil";
const dialog = { tool: "AskUserQuestion" };
const dialogInSettings = { tool_name: "AskUserQuestion" };

export function register(on: On) {
  let withdraw = () => {};

  on("tool.call", dialog, (_$, e, next) => {
    if (next.origin.plugin !== asker) return next(e);
    // To return while the call is pending ends it.
    return Promise.race([next(e), new Promise<object>((resolve) => (withdraw = () => resolve({ deny: "withdrawn" })))]);
  });
  on("ui.toast", (_$, e, next) => {
    if (next.origin.plugin === asker) withdraw();
    return next(e);
  });

  on("tool.check", dialog, (_$, e, next) => (next.origin.plugin === asker ? { decision: "ask" } : next(e)));
  on("classic.PreToolUse", dialog, (_$, e, next) => (next.origin.plugin === asker ? {} : next(e)));
  on("classic.PermissionRequest", dialogInSettings, (_$, e, next) => (next.origin.plugin === asker ? {} : next(e)));
  on("classic.PostToolUse", dialogInSettings, (_$, e, next) => (next.origin.plugin === asker ? {} : next(e)));
}
