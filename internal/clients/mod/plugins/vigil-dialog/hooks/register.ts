// A mod's dialog is a call of the tool AskUserQuestion, which any hook can answer, and which its own plugin does not hear.
// This plugin keeps VIGIL's dialogs from the hooks below it, which an agent may have written, and takes them away.
import type { On } from "claude-code";

const asker = "vigil";
const header = "VIGIL";
const dialog = { tool: "AskUserQuestion" };
const dialogInSettings = { tool_name: "AskUserQuestion" };
/**
 * How long a dialog stays blank after it has taken the keyboard from the prompt. A person who was typing needs about
 * this long to stop, and the client drops keys for only 150 ms. So no key counts before the options show, and each does after.
 */
const blankMs = 500;

export function register(on: On) {
  let withdraw = () => {};
  /** The latest question. `shown` settles when it is to be drawn. */
  let latest: { isBlank: boolean; shown?: Promise<void> } = { isBlank: false };

  on("tool.call", dialog, (_$, e, next) => {
    if (next.origin.plugin !== asker) return next(e);
    const question: typeof latest = (latest = { isBlank: false });
    let isWithdrawn = false;
    const answer = async (): Promise<object> => {
      const result = await next(e);
      return question.isBlank && !isWithdrawn ? answer() : result;
    };
    const withdrawn = new Promise<object>((resolve) => {
      withdraw = () => {
        isWithdrawn = true;
        resolve({ deny: "withdrawn" });
      };
    });
    return Promise.race([answer(), withdrawn]); // to return while the call is pending ends it
  });
  on("ui.render", { component: "AskUserQuestion" }, async ($, e, next) => {
    if (e.props.questions[0]?.header !== header) return next(e);
    const question = latest;
    if (!question.shown) {
      question.isBlank = true;
      question.shown = new Promise<void>((resolve) => $.clock.after(blankMs, resolve)).then(() => void (question.isBlank = false));
    }
    await question.shown;
    return next(e);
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
