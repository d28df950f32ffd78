// The part of Claude Code's interface for mods that VIGIL uses. The tests in e2e/clients hold it against the real client.
declare module "claude-code" {
  export type Child = { token: unknown };
  export type Piece = { stream: "stdout" | "stderr"; text: string } | { exit: { code: number | null } };

  export interface EngineInterface {
    process: {
      open(request: { argv: readonly string[] }): Promise<Child>;
      send(request: Child & { text: string }): Promise<void>;
      read(child: Child): Promise<Piece>;
      signal(request: Child & { signal: "SIGKILL" }): Promise<void>;
      run(argv: readonly string[], init: { stdin: string }): Promise<{ exitCode: number; stdout: string; stderr: string }>;
    };
    clock: { after(ms: number, run: () => void): unknown };
    session: { id(): Promise<string>; cwd(): Promise<string> };
    ui: {
      ask(question: string, options: { header: string; options: readonly string[] }): Promise<string>;
      toast(text: string): void;
      log(text: string): void;
    };
  }

  export type Block = { type: string; text?: string; content?: string | Block[] };
  type Denial = { deny: string };
  type Call = { tool: string; tool_use_id: string; agentId?: string };

  /** Each event's input, and its result. */
  interface Events {
    "session.start": [{ isInteractive: boolean }, object];
    "session.append": [{ door: string; agentId?: string; message: { role?: string; content: Block[] } }, object];
    "prompt.submit": [{ text: string; command?: object; context?: readonly string[] }, object | { drop: string }];
    "prompt.attachment": [{ text: string }, { text: string | null }];
    "prompt.mention": [{ path: string }, { context?: readonly string[] } | Denial];
    "command.run": [{ args: string }, object | { text: string }];
    "skill.prompt": [{ text: string }, { text: string }];
    "tool.call": [Call, object | Denial];
    "tool.check": [Call, { decision: "allow" | "ask" | "deny" }];
    "tool.judge": [Call, { decision: "allow" | "ask" | "deny"; reason?: string }];
    "process.run": [object, Denial];
    "ui.render": [{ props: { questions: { header: string }[] } }, object];
    "ui.toast": [object, object];
    "classic.PreToolUse": [object, object];
    "classic.PermissionRequest": [object, object];
    "classic.PostToolUse": [object, object];
  }

  type Name = keyof Events;
  type Result<N extends Name> = Events[N][1] | Promise<Events[N][1]>;
  type Next<N extends Name> = { (e: Events[N][0]): Promise<Events[N][1]>; origin: { plugin: string } };
  type Hook<N extends Name, More = object> = ($: EngineInterface, e: Events[N][0], next: Next<N> & More) => Result<N>;
  type Stream = { (e: object): AsyncGenerator<unknown, object>; origin: { plugin: string } };
  export type Failure = { kind: "throw" | "timeout"; message?: string };
  type Registration<N extends Name> = { catch(handler: Hook<N, { called: boolean; error: Failure }>): void };

  export interface On {
    <N extends Name>(event: N, hook: Hook<N>): Registration<N>;
    <N extends Name>(event: N, matcher: object, hook: Hook<N>): Registration<N>;
    /** This also hears `$.process.open`. */
    (event: "process.spawn", matcher: object, hook: ($: EngineInterface, e: object, next: Stream) => AsyncGenerator<unknown, object>): void;
  }
}
