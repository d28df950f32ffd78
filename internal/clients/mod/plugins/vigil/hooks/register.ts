// VIGIL's mod passes the client's events to the daemon, and does what that answers.
// The client skips a hook that fails, so each has a handler that keeps the text from the model instead.
import type { Block, EngineInterface as Client, Failure, On } from "claude-code";
import { config } from "./config.ts";
import { attend, call } from "./link.ts";
import type { Routes } from "./wire.ts";

/** Makes a request about the current conversation. */
async function ask<R extends "mask" | "restore" | "mention">($: Client, route: R, body: Routes[R][0]) {
  const [session, cwd] = await Promise.all([$.session.id(), $.session.cwd()]);
  return call($, route, { client: "claude-code", session, cwd, ...body });
}

async function maskText($: Client, text: string) {
  const { texts, note } = await ask($, "mask", { texts: [text] });
  return (texts?.[0] ?? text) + (note ? "\n\n" + note : "");
}

/** Replaces each text in a row's blocks, in order. */
function mapTexts(blocks: Block[], change: (text: string) => string): Block[] {
  return blocks.map((block) => {
    if (typeof block.text === "string") return { ...block, text: change(block.text) };
    if (typeof block.content === "string") return { ...block, content: change(block.content) };
    return Array.isArray(block.content) ? { ...block, content: mapTexts(block.content, change) } : block;
  });
}

function withheld(what: string, { kind, message }: Failure) {
  return `VIGIL withheld ${what}, because it could not check it for secrets: ${message ?? kind}. The user can run \`vigil doctor\`.`;
}

export function register(on: On) {
  /** The running calls that hold real secrets. */
  const restored = new Set<string>();

  on("session.start", async ($, e, next) => {
    await attend($, e.isInteractive);
    return next(e);
  });

  // Every row of a conversation comes by here: results, prompts, reminders and summaries, a subagent's too.
  on("session.append", async ($, e, next) => {
    const shown: string[] = [];
    mapTexts(e.message.content, (text) => (shown.push(text), text));
    if (e.door === "response" || shown.length === 0) return next(e);
    const modelReadsIt = e.message.role === "user" && e.door !== "queue";
    const { texts, note } = await ask($, "mask", { texts: shown, subagent: e.agentId, no_note: !modelReadsIt });
    if (!texts && !note) return next(e);
    let at = 0;
    const content = mapTexts(e.message.content, () => (texts ?? shown)[at++] ?? "");
    return next({ ...e, message: { ...e.message, content: note ? [...content, { type: "text", text: note }] : content } });
  }).catch((_$, e, next) => {
    return next({ ...e, message: { ...e.message, content: mapTexts(e.message.content, () => withheld("this text", next.error)) } });
  });

  // These texts also go to the model by ways that pass no row, such as the request for a session's title.
  on("prompt.submit", async ($, e, next) => {
    await attend($); // dialogs may have become possible again
    if (e.command) return next(e);
    const { texts, note } = await ask($, "mask", { texts: [e.text], prompt: !config.managed });
    return next({ ...e, text: texts?.[0] ?? e.text, ...(note && { context: [...(e.context ?? []), note] }) });
  }).catch((_$, e, next) => (next.called ? next(e) : { drop: withheld("your prompt", next.error) }));

  on("command.run", async ($, e, next) => {
    if (!e.args) return next(e);
    const { texts } = await ask($, "mask", { texts: [e.args], prompt: !config.managed, no_note: true });
    return next({ ...e, args: texts?.[0] ?? e.args });
  }).catch((_$, e, next) => (next.called ? next(e) : { text: withheld("your command", next.error) }));

  on("prompt.attachment", async ($, e, next) => {
    const { text } = await next(e);
    return { text: text && (await maskText($, text)) };
  }).catch((_$, _e, next) => ({ text: withheld("this text", next.error) }));

  on("skill.prompt", async ($, e, next) => {
    return { text: await maskText($, (await next(e)).text) };
  }).catch((_$, _e, next) => ({ text: withheld("this skill", next.error) }));

  // On a machine with managed settings, a user's own mod hears of no attachment. So it has the client read a masked copy.
  if (!config.managed) {
    on("prompt.mention", async ($, e, next) => {
      const { path, note } = await ask($, "mention", { path: e.path });
      const result = await next({ ...e, path: path ?? e.path });
      return note && !("deny" in result) ? { ...result, context: [...(result.context ?? []), note] } : result;
    }).catch((_$, e, next) => (next.called ? next(e) : { deny: withheld("this file", next.error) }));
  }

  on("tool.call", async ($, e, next) => {
    const { tool, tool_use_id, agentId: _, ...given } = e;
    const { input, refusal } = await ask($, "restore", { tool, tool_use_id, input: given });
    if (refusal) return { deny: refusal };
    if (!input) return next(e);
    restored.add(tool_use_id);
    try {
      return await next({ tool, tool_use_id, ...input });
    } finally {
      restored.delete(tool_use_id);
    }
  }).catch((_$, e, next) => (next.called ? next(e) : { deny: withheld("this call", next.error) }));

  // The daemon cannot tell the client's mods apart, and an agent may have written another.
  const startsLink = { argv: /(^|,)--mod(,|$)/ };
  const notYours = { deny: "Only VIGIL's mod may start `vigil-hook --mod`." };
  on("process.run", startsLink, () => notYours);
  on("process.spawn", startsLink, async function* (_$, e, next) {
    return next.origin.plugin === "vigil" ? yield* next(e) : notYours;
  });

  // Auto mode would show the restored input to a model.
  const unjudged = { decision: "ask", reason: "This call holds a real secret, which VIGIL keeps from auto mode's model." } as const;
  on("tool.judge", ($, e, next) => {
    if (!restored.has(e.tool_use_id)) return next(e);
    $.ui.log(unjudged.reason); // the dialog shows only a tool's own reason
    return unjudged;
  }).catch(() => unjudged);
}
