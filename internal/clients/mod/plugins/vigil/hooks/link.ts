// The link to the daemon: one `vigil-hook --mod`, which carries a line of JSON for each request and each reply.
import type { Child, EngineInterface as Client } from "claude-code";
import { config } from "./config.ts";
import type { Question, QuestionEvent, Reply, Routes } from "./wire.ts";

/** The status with which vigil-hook says that no daemon is there for this client. */
const exitOffline = 3;
/** A request is given up after between one and two of these. */
const patienceMs = 6000;
const reconnectMs = 5000;
/** The client sends at most 4 MiB at once, and a UTF-16 unit takes up to three bytes. */
const maxPiece = 1 << 20;
const maxOptions = 4;
/** How the client words a dialog that the person left with Esc. */
const dismissal = /doesn't want to proceed/;
/** The client adds a row for free text to every dialog. */
const typedBlocks = "A typed answer counts as Block.";

class Offline extends Error {}
class Broken extends Error {}

type Pending = { resolve(body: unknown): void; reject(error: Error): void };
type Link = { child: Child; pending: Map<number, Pending>; watched: boolean; following?: number };

let current: Promise<Link> | undefined;
let lastID = 0;
let attended = false;
/** The id of the question on the screen. */
let asking: string | undefined;

/** Opens the link, and follows the daemon's questions if a person is there to answer. */
export async function attend($: Client, isInteractive = attended) {
  attended = isInteractive;
  await connect($).then((link) => follow($, link), () => {}); // the next request says what is wrong
}

/** Asks the daemon, or with none `vigil mod-offline`. */
export async function call<R extends keyof Routes>($: Client, route: R, body: Routes[R][0]): Promise<Routes[R][1]> {
  for (let again = true; ; again = false) {
    try {
      const link = await connect($);
      const id = ++lastID;
      const reply = expect($, link, id);
      send($, link, { id, route, body });
      return (await reply) as Routes[R][1];
    } catch (error) {
      if (error instanceof Offline) {
        const ran = await $.process.run([...config.offline, error.message], { stdin: JSON.stringify({ route, body }) });
        if (ran.exitCode !== 0) throw new Error(ran.stderr.trim());
        return JSON.parse(ran.stdout);
      }
      if (!(error instanceof Broken && again)) throw error;
    }
  }
}

function connect($: Client) {
  return (current ??= open($));
}

async function open($: Client): Promise<Link> {
  const child = await $.process.open({ argv: config.link }).catch((error) => {
    current = undefined;
    throw new Error(`${config.link[0]} does not start (${error.message})`);
  });
  const link: Link = { child: { token: child.token }, pending: new Map(), watched: false };
  const ready = expect($, link, 0);
  void listen($, link).then((error) => {
    current = undefined;
    for (const request of link.pending.values()) request.reject(error);
    if (asking) withdraw($, "VIGIL's question has lapsed.");
    if (attended) $.clock.after(reconnectMs, () => void connect($).catch(() => {}));
  });
  await ready;
  follow($, link);
  return link;
}

/** Hands out the replies until the link ends, and returns why it did. */
async function listen($: Client, link: Link): Promise<Error> {
  let unfinished = "";
  let complaint = "";
  try {
    for (;;) {
      const piece = await $.process.read(link.child);
      if ("exit" in piece) {
        return new (piece.exit.code === exitOffline ? Offline : Broken)(complaint.trim() || "vigil-hook was killed, or gave no answer");
      }
      if (piece.stream === "stderr") {
        complaint += piece.text;
        continue;
      }
      const lines = piece.text.split("\n");
      lines[0] = unfinished + lines[0];
      unfinished = lines.pop() ?? "";
      for (const line of lines) deliver($, link, JSON.parse(line));
    }
  } catch (error) {
    kill($, link);
    return new Broken(String(error));
  }
}

function deliver($: Client, link: Link, { id, item, body, error }: Reply) {
  if (item) return hear($, link, item);
  const request = link.pending.get(id);
  link.pending.delete(id);
  if (error) request?.reject(new Error(error));
  else request?.resolve(body);
}

function expect($: Client, link: Link, id: number) {
  const reply = new Promise<unknown>((resolve, reject) => link.pending.set(id, { resolve, reject }));
  if (!link.watched) watch($, link);
  return reply;
}

/** Ends the link if a request goes unanswered. One timer serves all requests, since each costs as much as a request. */
function watch($: Client, link: Link) {
  const waiting = [...link.pending.keys()];
  link.watched = waiting.length > 0;
  if (link.watched) $.clock.after(patienceMs, () => (waiting.some((id) => link.pending.has(id)) ? kill($, link) : watch($, link)));
}

function kill($: Client, link: Link) {
  $.process.signal({ ...link.child, signal: "SIGKILL" }).catch(() => {}); // it has ended by itself
}

function send($: Client, link: Link, request: { id: number; route?: string; body?: object }) {
  const line = JSON.stringify(request) + "\n";
  for (let start = 0, end; start < line.length; start = end) {
    end = start + maxPiece;
    if ((line.codePointAt(end - 1) ?? 0) > 0xffff) end++; // a pair of surrogates stays whole
    $.process.send({ ...link.child, text: line.slice(start, end) }).catch(() => kill($, link));
  }
}

/** To follow is to say that somebody is there. Otherwise the daemon denies at once. */
function follow($: Client, link: Link) {
  if (attended && !link.following) send($, link, { id: (link.following = ++lastID), route: "follow-questions", body: {} });
}

function unfollow($: Client, link: Link) {
  if (link.following) send($, link, { id: link.following });
  link.following = undefined;
}

function hear($: Client, link: Link, { opened, closed }: QuestionEvent) {
  if (closed && closed.id === asking) withdraw($, closed.text);
  if (opened) show($, link, opened).catch((error) => $.ui.log(`VIGIL did not get your answer: ${error.message}`));
}

/** The other plugin takes the dialog away when it hears a toast. */
function withdraw($: Client, why: string) {
  asking = undefined;
  $.ui.toast(why);
}

async function show($: Client, link: Link, question: Question) {
  const options = question.options.slice(0, maxOptions);
  asking = question.id;
  const label = await $.ui
    .ask(`${question.title}\n${question.text}\n${typedBlocks}`, { header: "VIGIL", options: options.map((o) => o.label) })
    .catch((error) => (dismissal.test(error.message) ? "" : undefined));
  if (asking !== question.id) return;
  asking = undefined;
  if (label === undefined) return unfollow($, link); // the client shows no dialogs, as in the mode dontAsk
  const chosen = options.find((o) => o.label === label);
  const receipt = await call($, "answer-question", { question: question.id, choice: chosen?.choice ?? "block" });
  if (!receipt.counted) $.ui.log(receipt.text);
  else if (label && !chosen) $.ui.log(`VIGIL took what you typed as Block. To allow it, run \`vigil approve ${question.id}\`.`);
}
