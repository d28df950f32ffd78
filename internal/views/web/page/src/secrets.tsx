import type { Source } from "./api";
import { Approvals } from "./approvals";
import { Await, CallText, Card, Chips, Empty, Path, Problem, When } from "./parts";
import { href, type Params, replace } from "./place";
import { useAnswer } from "./state";
import { count } from "./words";

const nameOf = (s: Source) => s.path || s.label || s.id;
const namesIn = (s: Source) => [...new Set(s.secrets?.map((secret) => secret.name))];
const mostRows = 200;

function originOf(s: Source): string {
  if (s.id.startsWith("env:")) return "A variable that is exported in the agent's environment.";
  if (s.id.startsWith("value:")) return "It was first seen in a tool's output, and in no file.";
  if (s.id.startsWith("unknown:")) return "Its content could not be judged, so it counts as secret.";
  return s.path ? "A file on this machine." : "A file that is no longer there. Its secrets are still recognised.";
}

function SourceList({ text = "" }: { text?: string }) {
  return (
    <Await on={useAnswer("sources", {})}>
      {(sources) => {
        if (!sources) {
          return <Empty title="No secrets are known yet"><p>Those in the project, your home folder and the environment are found when an agent starts. Only keyed hashes are kept.</p></Empty>;
        }
        const rows = sources.filter((s) => [nameOf(s), ...namesIn(s), ...(s.homes ?? [])].join("\n").toLowerCase().includes(text.trim().toLowerCase()));
        return (
          <>
            <header><h1>Secrets</h1><p class="reason">What is protected, and where it may go. VIGIL keeps only keyed hashes, never a value.</p></header>
            <input type="search" aria-label="Search" placeholder="Search files, names, hosts" value={text} onInput={(e) => replace("secrets", { text: e.currentTarget.value })} />
            <table>
              <thead><tr><th>Source</th><th>Holds</th><th>May go to</th><th class="number">Derived files</th></tr></thead>
              <tbody>
                {rows.slice(0, mostRows).map((s) => (
                  <tr key={s.id}>
                    <td><a href={href("secrets", { id: s.id })}><Path of={nameOf(s)} /></a></td>
                    <td><Chips of={namesIn(s)} most={3} /></td>
                    <td>{s.homes ? <Chips of={s.homes} most={3} /> : <span class="faint">only this machine</span>}</td>
                    <td class="number">{s.derived || ""}</td>
                  </tr>
                ))}
              </tbody>
            </table>
            {rows.length > mostRows && <p class="faint">And {rows.length - mostRows} more. Search to narrow them down.</p>}
            {!rows.length && <Empty title="Nothing matches"><a href={href("secrets")}>Clear the search</a></Empty>}
          </>
        );
      }}
    </Await>
  );
}

function SourcePage({ id }: { id: string }) {
  return (
    <Await on={useAnswer("source", { id })}>
      {({ source: s, files, approvals, readers, unread }) => (
        <>
          <header>
            <a href={href("secrets")}>Secrets</a>
            <h1><Path of={nameOf(s)} /></h1>
            <dl class="facts"><div><dd><a href={href("decisions", { source: id })}>See where it was stopped</a></dd></div></dl>
          </header>
          <div class="pair">
            <Card title="Where it came from" aside={<span class="faint">{count(s.secrets?.length ?? 0, "secret")}</span>}>
              <p>{originOf(s)}</p>
              <Chips of={namesIn(s)} />
            </Card>
            <Card title="Where it may go">
              <dl class="homes">
                {s.secrets?.map(({ name, homes }) => homes && <><dt><code>{name}</code></dt><dd><Chips of={homes} /></dd></>)}
                {s.named && <><dt>Named in the file</dt><dd><Chips of={s.named} /></dd></>}
              </dl>
              <Approvals of={approvals ?? []} />
              <p class="faint">{s.homes ? "And this machine. Where anyone can publish, every one of its secrets must belong." : "Only this machine, until you approve a host."}</p>
            </Card>
          </div>
          <Card title="Who read it" aside={readers && <span class="faint">newest first</span>}>
            <Problem text={unread} />
            {readers ? (
              <ul class="entries">
                {readers.map(({ Call, Process }) => (
                  <li>
                    <When time={Process.ID ? Process.Time : Call.Time} />
                    <span><CallText call={Call} /><br /><span class="faint">{Process.ID ? <>opened by <code>{Process.Argv}</code></> : "shown to the model"}</span></span>
                    {Call.Session && <a href={href("sessions", { id: Call.Session, call: Call.ID })}>Session</a>}
                  </li>
                ))}
              </ul>
            ) : !unread && <p class="faint">No call on record has read it.</p>}
          </Card>
          <Card title="Derived files" aside={s.derived > 0 && <span class="faint">{count(s.derived, "file")}</span>}>
            <ul class="entries">{files?.map((f) => <li><span class="faint">{f.carries ? "carries it" : "may carry it"}</span><Path of={f.path} /></li>)}</ul>
            {s.derived > (files?.length ?? 0) && <p><code>vigil secrets --json</code> lists the rest.</p>}
            <p class="faint">{s.derived ? <>They are guarded like the source. <code>vigil forget PATH</code> releases one.</> : "None. A file that a call writes after reading this source would be guarded like it."}</p>
          </Card>
        </>
      )}
    </Await>
  );
}

export function Secrets({ params: { id, text } }: { params: Params }) {
  return <div class="sheet stack">{id ? <SourcePage id={id} /> : <SourceList text={text} />}</div>;
}
