import { useContext, useEffect } from "preact/hooks";
import { Doings } from "./activity";
import type { Activity } from "./api";
import { Await, CallText, Empty, Pager, Path, When } from "./parts";
import { counted, href, type Params } from "./place";
import { SharedContext, useAnswer } from "./state";
import { count, known, moment } from "./words";

function SessionList({ page }: { page: number }) {
  return (
    <Await on={useAnswer("sessions", { page })}>
      {({ sessions, more }) => !sessions?.length ? (
        <Empty title="No sessions yet">
          <p>A session appears when an agent starts. Install the hooks with <code>sudo vigil setup claude-code</code>, or start any agent with <code>vigil run -- COMMAND</code>.</p>
        </Empty>
      ) : (
        <>
          <header><h1>Sessions</h1><p class="reason">Each conversation of an agent, newest first.</p></header>
          <table>
            <thead><tr><th>Folder</th><th>Agent</th><th>Began</th><th class="number">Calls</th></tr></thead>
            <tbody>
              {sessions.map(({ Session: s, Calls }) => (
                <tr key={s.ID}>
                  <td><a href={href("sessions", { id: s.ID })}><Path of={s.Cwd || s.ID} /></a></td>
                  <td>{s.Client}</td><td>{known(s.Time) && moment(s.Time)}</td><td class="number">{Calls.toLocaleString("en")}</td>
                </tr>
              ))}
            </tbody>
          </table>
          <Pager page={page} more={more} link={(page) => href("sessions", { page })} />
        </>
      )}
    </Await>
  );
}

/** A call with more programs than this starts folded, unless something in it was stopped. */
const fewRuns = 8;

function Moment({ activity, chosen }: { activity: Activity; chosen: boolean }) {
  const { Call, Runs, Decisions, Showed } = activity;
  const stop = Decisions?.find((d) => d.verdict === "deny") ?? Decisions?.find((d) => d.verdict !== "allow");
  const head = <><CallText call={Call} />{Call.Subagent && <span class="chip">subagent</span>}</>;
  return (
    <li class={stop?.verdict} aria-current={chosen}>
      <When time={Call.Time} />
      {Runs || Decisions || Showed ? (
        <details class="card" open={chosen || !!stop || (Runs?.length ?? 0) <= fewRuns}>
          <summary>{head}{Runs && <span class="faint">{count(Runs.length, "program")}</span>}</summary>
          <Doings activity={activity} />
        </details>
      ) : <div class="card">{head}</div>}
    </li>
  );
}

function Timeline({ id, page, call }: { id: string; page: number; call?: string }) {
  const loaded = useAnswer("session", { id, page, call });
  useEffect(() => document.querySelector(".timeline > [aria-current=true]")?.scrollIntoView({ block: "center" }), [!loaded.value]);
  return (
    <Await on={loaded}>
      {({ summary: { Session: s, Calls }, calls, page, more }) => (
        <>
          <header>
            <a href={href("sessions")}>Sessions</a>
            <h1>{s.Client || "A session"}{s.Cwd && <> in <Path of={s.Cwd} /></>}</h1>
            <dl class="facts">
              {known(s.Time) && <div><dt>Began</dt><dd>{moment(s.Time)}</dd></div>}
              <div><dt>Made</dt><dd>{count(Calls, "call")}</dd></div>
              <div><dt>Id</dt><dd><code>{s.ID}</code></dd></div>
            </dl>
          </header>
          <Pager page={page} more={more} link={(page) => href("sessions", { id, page })} />
          {calls ? <ol class="timeline">{calls.map((a) => <Moment key={a.Call.ID} activity={a} chosen={a.Call.ID === call} />)}</ol>
            : <Empty title="No calls yet"><p>Each tool call will appear here, with its programs, files and connections.</p></Empty>}
        </>
      )}
    </Await>
  );
}

export function Sessions({ params: { id, page, call } }: { params: Params }) {
  const { refresh } = useContext(SharedContext);
  useEffect(() => {
    const timer = setInterval(() => document.hidden || refresh(), 3000); // the daemon tells only of decisions
    return () => clearInterval(timer);
  }, []);
  return <div class="sheet stack">{id ? <Timeline id={id} page={counted(page)} call={call} /> : <SessionList page={counted(page)} />}</div>;
}
