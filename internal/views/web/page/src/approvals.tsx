import { useContext, useState } from "preact/hooks";
import { type Approval, ask, type Decision } from "./api";
import { Card, Problem, Prose, SourceLink } from "./parts";
import { messageOf, SharedContext } from "./state";
import { hostOf, lasting } from "./words";

const hour = 3600e9; // in nanoseconds
const terms = { "once": { once: true }, "for 1 hour": { for: hour }, "for 8 hours": { for: 8 * hour }, "until revoked": {} };

/** Returns a function that makes a change and then refreshes the page, and why the last one failed. */
function useChange(): [(change: Promise<unknown>) => void, string | undefined] {
  const { refresh } = useContext(SharedContext);
  const [problem, setProblem] = useState<string>();
  return [(change) => change.then(() => setProblem(undefined), (error) => setProblem(messageOf(error))).then(refresh), problem];
}

export function Approvals({ of }: { of: Approval[] }) {
  const [change, problem] = useChange();
  return (
    <div role="status">
      {of.map((a) => (
        <p class="approval" key={a.id}>
          <span><b>Approved</b> for <code>{a.host}</code>, {lasting(a)}.</span>
          <button onClick={() => change(ask("revoke", { id: a.id }))}>Revoke</button>
        </p>
      ))}
      <Problem text={problem} />
    </div>
  );
}

export function WayForward({ decision, approvals }: { decision: Decision; approvals: Approval[] }) {
  const [change, problem] = useChange();
  const [term, setTerm] = useState<keyof typeof terms>("once");
  const { id, sources = [], advice = "" } = decision, host = hostOf(decision.to);
  // Two kinds of source hold no secret: one call's exact arguments, and content that named a host.
  const exact = sources[0]?.startsWith("call:"), named = sources[0] === "unknown:untrusted-content";
  const open = host && sources.some((source) => !approvals.some((a) => a.sources.includes(source)));
  // The advice also speaks to the agent, of the commands that this page stands in for.
  const rest = advice.split(/(?<=\.) (?=[A-Z`])/).filter((sentence) => !sentence.includes(sources.length ? id : `why ${id}`)).join(" ");
  if (decision.verdict === "allow" || !(open || rest || approvals.length)) return null;
  return (
    <Card title="The way forward">
      <Approvals of={approvals} />
      {open && (
        <>
          <p>
            {exact ? "If this very call may run once"
              : <>If {named ? "the agent" : sources.map((source, i) => <>{i > 0 && ", "}<SourceLink id={source} /></>)} may go to <code>{host}</code></>}
            , approve it and have the agent try again.
          </p>
          <div class="row">
            <select aria-label="How long" hidden={exact} value={term} onChange={(e) => setTerm(e.currentTarget.value as typeof term)}>
              {Object.keys(terms).map((name) => <option>{name}</option>)}
            </select>
            <button class="primary" onClick={() => change(ask("approve", { decision: id, ...terms[term] }))}>Approve</button>
          </div>
        </>
      )}
      <Problem text={problem} />
      {rest && <p class="faint"><Prose text={rest} /></p>}
    </Card>
  );
}
