// The daemon's answers, as internal/views/web sends them. Go writes an empty list as null.
type List<T> = T[] | null;

export type Verdict = "allow" | "rewrite" | "restrict" | "ask" | "deny";

export interface Node { kind: string; id: string; label: string }
export interface Edge { from: number; to: number; kind: string; cap: number; cut?: boolean }
export interface Destination { host?: string; addr?: string; port?: number }

export interface Decision {
  id: string; time: string; layer: string; verdict: Verdict; flow: number; tool_use_id: string;
  session?: string; call?: string; tool?: string; summary?: string; to?: Destination;
  rule?: string; reason?: string; advice?: string; observed?: boolean; sources?: string[]; asked?: { answer: string };
}
export interface Link { id: string; url: string; name?: string; tactic?: string; what?: string; stopped?: boolean }
export interface Explained extends Decision {
  network?: { nodes: Node[]; edges: Edge[]; short?: boolean };
  cuts: string[];
  chain: List<Link>;
}
export interface Approval { id: string; host: string; sources: string[]; decision?: string; time: string; until?: string; once?: boolean }

export interface Question { id: string; title: string; text: string; stranger: boolean; options: { choice: string; label: string }[] }

export interface Session { ID: string; Client: string; Cwd: string; Time: string }
export interface SessionSummary { Session: Session; Calls: number }
export interface Call { ID: string; Session: string; Tool: string; Subagent: string; Summary: string; Time: string }
export interface Process { ID: string; Parent: string; PID: number; Exe: string; Argv: string; Match: string; Exit: number; Time: string }
export interface Run { Process: Process; Files: List<{ Path: string; Write: boolean }>; Connections: List<Destination> }
export interface Activity { Call: Call; Showed: List<string>; Runs: List<Run>; Decisions: List<Decision> }

export interface Source {
  id: string; label: string; path?: string; homes: List<string>; derived: number;
  secrets?: { id: string; name: string; homes?: string[] }[]; named?: string[]; approved?: string[];
}
export interface Account { uid: number; name: string; home: string }
export interface Warning { code: string; text: string; severity: "notice" | "degraded" | "failing" }
export interface State { guarding: boolean; observing: boolean; agents: number; secrets: number; warnings: List<Warning> }

export interface Search { text?: string; verdict?: string; layer?: string; source?: string; after?: number; before?: number }
export interface Step {
  tool: string; input: string;
  session?: string; says?: string; output?: string; programs?: List<string>; reads?: string; connects?: string;
}
export interface Story { id: string; title: string; about: string; steps: Step[] }
export interface Outcome { decision?: Explained; told?: string; input?: string }

type None = Record<string, never>;

/** Each route's request and answer. */
export interface Routes {
  overview: [None, { state: State; users: [Account, ...Account[]] }];
  decisions: [Search, { decisions: List<Decision>; newest: number; next: number }];
  decision: [{ id: string }, { decision: Explained; approvals: List<Approval>; activity: List<Activity> }];
  approve: [{ decision: string; once?: boolean; for?: number }, Approval];
  revoke: [{ id: string }, Approval];
  questions: [None, List<Question>];
  answer: [{ question: string; choice: string }, { counted: boolean; text: string }];
  sessions: [{ page: number }, { sessions: List<SessionSummary>; more: boolean }];
  session: [{ id: string; page: number; call?: string }, { summary: SessionSummary; calls: List<Activity>; page: number; more: boolean }];
  sources: [None, List<Source>];
  source: [{ id: string }, {
    source: Source; approvals: List<Approval>; unread?: string;
    files: List<{ path: string; carries: boolean }>; readers: List<{ Call: Call; Process: Process }>;
  }];
  stories: [None, Story[]];
  play: [{ story: string; typed: Step[] }, Outcome[]];
}

/** Asks the daemon about one user. It throws an Error whose message is for people. */
export async function ask<R extends keyof Routes>(route: R, request: Routes[R][0], user?: number): Promise<Routes[R][1]> {
  const response = await fetch(`api/${route}`, { method: "POST", body: JSON.stringify({ user, request }) }).catch(() => {
    throw new Error("vigild does not answer here. If it has restarted, `vigil ui` prints the new address.");
  });
  if (!response.ok) {
    const text = (await response.text()).trim();
    throw new Error(text.charAt(0).toUpperCase() + text.slice(1));
  }
  return response.json();
}
