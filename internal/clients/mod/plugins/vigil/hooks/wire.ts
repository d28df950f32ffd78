// The daemon's messages, as internal/api defines them.

/** Each request's body, and its answer. */
export interface Routes {
  mask: [{ texts: string[]; subagent?: string; prompt?: boolean; no_note?: boolean }, { texts?: string[]; note?: string }];
  restore: [{ tool_use_id: string; tool: string; input: object }, { input?: object; refusal?: string }];
  mention: [{ path: string }, { path?: string; note?: string }];
  "answer-question": [{ question: string; choice: string }, { counted: boolean; text: string }];
}

export type Reply = { id: number; item?: QuestionEvent; body?: unknown; error?: string };

export type Question = { id: string; title: string; text: string; options: { choice: string; label: string }[] };

export type QuestionEvent = { opened?: Question; closed?: { id: string; text: string } };
