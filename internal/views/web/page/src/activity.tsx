// What one call did: its decisions, and its programs as a tree with their files and connections.
import type { Activity, Run } from "./api";
import { Badge, Icon, Path, SourceLink } from "./parts";
import { href } from "./place";
import { headline, placeOf } from "./words";

function Programs({ all, of }: { all: Run[]; of: Run[] }) {
  return (
    <>
      {of.map(({ Process: p, Files, Connections }) => (
        <li key={p.ID} class="process">
          <div class="line">
            <Icon name="process" /><code title={p.Exe}>{p.Argv || p.Exe || "a program"}</code>
            {p.PID > 0 && <span class="faint">pid {p.PID}{p.Exit !== 0 && `, exit ${p.Exit}`}</span>}
          </div>
          <ul class="tree">
            {Files?.map((f) => <li class="line file"><Icon name="file" /><i>{f.Write ? "wrote" : "read"}</i><Path of={f.Path} /></li>)}
            {Connections?.map((to) => <li class="line socket"><Icon name="socket" /><i>dialled</i><code>{placeOf(to)}</code></li>)}
            <Programs all={all} of={all.filter((run) => run.Process.Parent === p.ID)} />
          </ul>
        </li>
      ))}
    </>
  );
}

/** The decision `shown` is on the page already, and is left out. */
export function Doings({ activity, shown }: { activity: Activity; shown?: string }) {
  const runs = activity.Runs ?? [];
  const ids = new Set(runs.map((run) => run.Process.ID));
  return (
    <ul class="tree top">
      {activity.Showed?.map((id) => <li class="line source"><Icon name="source" /><i>showed the model secrets of</i><SourceLink id={id} /></li>)}
      {runs.some((run) => run.Process.Match === "ambiguous") && <li class="faint">Several calls had this command at once, so these programs may be another's.</li>}
      <Programs all={runs} of={runs.filter((run) => !ids.has(run.Process.Parent))} />
      {activity.Decisions?.filter((d) => d.id !== shown).map((d) => (
        <li class="line"><Badge of={d} /><a href={href("decisions", { id: d.id })}>{headline(d)}</a></li>
      ))}
    </ul>
  );
}
